import { spawnSync } from 'node:child_process';
import { mkdirSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { run } from '../../src/cli/program.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { read, root } from '../rigs/docs.ts';
import { browser, promtool } from '../rigs/programs.ts';
import { stage } from '../rigs/stage.ts';

const NASTY = '<img src=x onerror="document.title=1">\u001b[2J';
const NEEDY = ['damaged', 'failed', 'stuck'];

/** A thousand pools whose groups do not exist, with no credentials: a call to a cloud would fail. */
let cli;
beforeAll(async () => {
  const stories = {
    fine: (scene) => scene.roll(),
    failed(scene) {
      const { evidence } = scene.site;
      const more = {
        body: NASTY,
        console: ['[   12.3] kube-proxy: iptables not found', NASTY],
        pods: ['kube-system/kube-proxy-x7: CrashLoopBackOff'],
      };
      scene.site.evidence = async (...subject) => ({ ...(await evidence(...subject)), ...more });
      return scene.roll({ defect: 'answers-503' });
    },
    stuck(scene) {
      scene.cluster.deploy({ name: 'ledger', replicas: 1, budgets: [1] });
      return scene.roll();
    },
  };
  const names = [...Array.from({ length: 996 }, (_, index) => `idle-${index}`), 'damaged', ...Object.keys(stories)];
  cli = workspace({ pools: Object.fromEntries(names.map((name) => [name, { aws: { autoScalingGroup: name } }])) });
  const put = (key, body) => {
    mkdirSync(dirname(cli.path(`.noderoll/${key}`)), { recursive: true });
    cli.write(`.noderoll/${key}`, body);
  };
  for (const [name, story] of Object.entries(stories)) {
    const scene = stage({ name });
    await story(scene);
    for (const key of await scene.site.store.list('')) put(key, (await scene.site.store.read(key)).body);
  }
  put('pools/damaged.json', '{');
});
afterAll(clearWorkspaces);

describe('over a thousand pools, with no cloud,', () => {
  it('status --attention names those that need a person, and shows its progress', async () => {
    const { code, json } = await cli('status', '--attention', '--json');
    expect([code, Object.keys(json.pools), json.pools.stuck.needs[0]]).toEqual([
      0,
      NEEDY,
      expect.stringContaining('cannot drain'),
    ]);
    let shown = '';
    const screen = { isTTY: true, write: (text) => (shown += text) };
    await run(['status', '--attention'], { cwd: cli.folder, env: {}, stdout: screen, stderr: screen });
    expect(shown).toMatch(/Reading the pools: 500 of 1000.*A person is needed for 3 of 1000 pools/s);
  });

  it('explain lets no escape sequence through', async () => {
    const { stdout } = await cli('explain', 'failed');
    expect([stdout.includes('iptables not found'), stdout.includes('\u001b')]).toEqual([true, false]);
  });

  it.skipIf(!promtool())('status --prometheus and the example alerts pass promtool', async () => {
    const check = (args, input) => spawnSync(promtool(), ['check', ...args], { input, encoding: 'utf8' });
    const { stdout } = await cli('status', '--prometheus');
    expect(check(['metrics'], stdout)).toMatchObject({ status: 0, stderr: '' });
    expect([...stdout.matchAll(/needs_attention\{pool="(.*)"\} 1/g)].map(([, pool]) => pool)).toEqual(NEEDY);
    expect(check(['rules', join(root, 'examples/prometheus-alerts.yml')]).status).toBe(0);
    const used = read('examples/prometheus-alerts.yml').match(/noderoll_\w+/g);
    expect(used.filter((name) => !stdout.includes(`\n${name}`))).toEqual([]);
  });

  it.skipIf(!browser())(
    "report --all leads to each pool's timeline, and the reports fit a phone",
    async ({ onTestFinished }) => {
      await cli('report', '--all');
      await cli('report', 'failed', '-o', 'failed.html');
      const chrome = await chromium.launch({ executablePath: browser(), args: ['--disable-background-networking'] });
      onTestFinished(() => chrome.close());
      const page = await chrome.newPage({ viewport: { width: 390, height: 800 } });
      async function open(file) {
        await page.goto(pathToFileURL(cli.path(file)).href);
        expect([
          await page.locator('img, script').count(),
          await page.evaluate(() => document.documentElement.scrollWidth),
        ]).toEqual([0, 390]);
      }
      await open('fleet.html');
      expect((await page.locator('#pools a').allTextContents()).slice(0, 3)).toEqual(NEEDY);
      await page.click('#pools a[href="#pool-fine"]');
      expect([await page.locator('section:target .lane').count(), (await page.content()).includes('iptables')]).toEqual(
        [8, false],
      );
      await open('failed.html');
      expect(await page.textContent('#evidence')).toContain('iptables not found\n<img src=x');
    },
  );
});
