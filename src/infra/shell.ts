/** One word for the shell, whatever it holds. */
export function quoted(text: string): string {
  return /^[\w@%+=:,./-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
}

/** A command line in which each value stays one word of text. A list gives a word for each item. */
export function sh(parts: TemplateStringsArray, ...values: readonly (string | number | readonly string[])[]): string {
  return String.raw(
    { raw: parts },
    ...values.map((value) =>
      [value]
        .flat()
        .map((word) => quoted(String(word)))
        .join(' '),
    ),
  );
}

/** A script that runs in its own folder and stops at the first failure. `purpose` holds no name from outside. */
export function script(purpose: string, lines: readonly string[]): string {
  const head = [
    '#!/usr/bin/env bash',
    `# ${purpose}`,
    '# Written by noderoll infra. It is safe to run again.',
    'set -euo pipefail',
    'cd "$(dirname "$0")"',
    '',
  ];
  return `${[...head, ...lines].join('\n')}\n`;
}

/** Stops before anything is deployed, unless these environment variables are set. */
export function requiring(variables: readonly string[]): string[] {
  return variables.map(
    (name) => sh`printenv ${name} >/dev/null || { echo ${`Set ${name}, which the config names.`} >&2; exit 2; }`,
  );
}

/** A command that prints these environment variables as a JSON object. Their values are in no file and on no command line. */
export function printingAsJson(variables: readonly string[]): string {
  return sh`node -p ${'JSON.stringify(Object.fromEntries(process.argv.slice(1).map((name) => [name, process.env[name]])))'} ${variables}`.trim();
}
