import { existsSync } from 'node:fs';
import { Readable } from 'node:stream';
import { afterAll, expect, it } from 'vitest';
import { run } from '../../src/cli/program.ts';
import { clearWorkspaces, workspace } from '../rigs/cli.ts';
import { blocksOf } from '../rigs/docs.ts';

const PROMPT = 'practice> ';
afterAll(clearWorkspaces);

/** What each line prints. */
async function practise(lines, cwd = workspace().folder) {
  let output = '';
  const screen = { write: (text) => (output += text) };
  const stdin = () => Readable.from(lines.map((line) => `${line}\n`));
  expect(await run(['practice'], { cwd, env: {}, stdin, stdout: screen, stderr: screen })).toBe(0);
  return output.split(PROMPT).slice(1, 1 + lines.length);
}

it('prints for each line of the tutorial what the tutorial shows', async () => {
  const shown = blocksOf('docs/tutorial.md', 'console').join('').split(PROMPT).slice(1);
  const lines = shown.map((text) => text.slice(0, text.indexOf('\n')));
  expect(lines.length).toBeGreaterThan(10);
  const printed = await practise(lines);
  expect(printed.map((text, index) => `${lines[index]}\n${text}`)).toEqual(shown);
});

it('takes the commands that its own messages name, as they are printed', async () => {
  const { folder, path } = workspace();
  const lines = ['publish good', 'noderoll start workers', 'rollback workers', "quarantine workers --lift 'image v2'"];
  const [, , rolledBack, lifted] = await practise([...lines, 'report workers -o page.html'], folder);
  expect([rolledBack, lifted]).toEqual([expect.stringContaining('rolled-back'), expect.stringContaining('no longer')]);
  expect(existsSync(path('page.html'))).toBe(true);
});

it('answers what it cannot do with what it can, and goes on', async () => {
  const printed = await practise(['init aws', 'status --watch', 'plan other', '', 'nodes\r']);
  expect(printed).toEqual([
    expect.stringContaining('These work as on a real pool'),
    expect.stringContaining('nothing to watch'),
    expect.stringContaining('The one pool here is workers'),
    '',
    expect.stringContaining('node-3'),
  ]);
});
