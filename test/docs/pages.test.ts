import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { COMMANDS } from '../../src/cli/catalog.ts';
import { HALT_REASONS } from '../../src/rollout/model/phase.ts';
import { clearWorkspaces, runHere, workspace } from '../rigs/cli.ts';
import { blocksOf, inFolder, pages, read, root } from '../rigs/docs.ts';

afterAll(clearWorkspaces);

describe('the docs', () => {
  const configs = [
    ...inFolder('examples').flatMap((file) => (file.endsWith('.yaml') ? [[file, read(file)]] : [])),
    ...pages.flatMap((page) => blocksOf(page, 'yaml').map((text) => [page, text])),
    ...pages.flatMap((page) =>
      [...read(page).matchAll(/noderoll\.yaml <<-?'?(\w+)'?\n(.*?)^\1/gms)].map(([, , text]) => [
        page,
        text.replace(/\$\([^)]*\)|\$\{?\w+\}?/g, 'example'),
      ]),
    ),
  ];
  it.each(configs)('have a config in %s that is valid', async (_file, text) => {
    expect(await runHere(workspace(text).folder, ['validate'])).toEqual({
      code: 0,
      output: expect.stringContaining('is valid'),
    });
  });

  it('link only to files and headings that are there', () => {
    const anchorsOf = (page) =>
      [...read(page).matchAll(/^#+ (.*)/gm)].map(([, title]) =>
        title
          .toLowerCase()
          .replace(/[^\w -]/g, '')
          .replaceAll(' ', '-'),
      );
    const broken = pages.flatMap((page) =>
      [...read(page).matchAll(/\]\((?!http)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, path, anchor]) => {
        const target = path ? join(dirname(page), path) : page;
        return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor))
          ? []
          : `${page}: ${link}`;
      }),
    );
    expect(broken).toEqual([]);
  });

  it('give a way out for every halt reason', () => {
    expect(HALT_REASONS.filter((reason) => !read('docs/runbook.md').includes(`| \`${reason}\` |`))).toEqual([]);
  });

  it('list every command and option', async () => {
    const sections = COMMANDS.map(({ name, operand, summary, options, examples }) =>
      [
        `## ${name}\n\n\`${[name, operand].join(' ').trim()}\`: ${summary.replace('*', '\\*')}.\n`,
        ...options.filter(([flags]) => flags !== '--json').map(([flags, text]) => `- \`${flags}\`: ${text}`),
        `\n\`\`\`sh\n${examples.map((line) => `noderoll ${line}`).join('\n')}\n\`\`\`\n`,
      ]
        .join('\n')
        .replace('\n\n\n', '\n\n'),
    );
    const page = read('docs/cli.md');
    await expect(page.slice(0, page.indexOf('## demo')) + sections.join('\n')).toMatchFileSnapshot('../../docs/cli.md');
  });
});
