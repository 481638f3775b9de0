import { Failure } from '../../ports/failure.ts';
import type { CommandSpec } from '../command-spec.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';

/** `validate --json` indents each pool's name by four spaces. */
const POOLS = String.raw`noderoll validate --json 2>/dev/null | sed -n 's/^    "\(.*\)": {$/\1/p'`;

const flagsOf = ({ options }: CommandSpec): string[] => [
  ...options.flatMap(([flags]) => /--[\w-]+/.exec(flags) ?? []),
  '--help',
];
const takesPool = ({ operand }: CommandSpec): boolean => operand?.includes('pool') === true;

function bash(commands: readonly CommandSpec[]): string {
  const cases = commands.map(
    (spec) =>
      `      ${spec.name}) words="${flagsOf(spec).join(' ')}${takesPool(spec) ? ' $(_noderoll_pools)' : ''}"; break ;;`,
  );
  return `_noderoll_pools() { ${POOLS}; }
_noderoll() {
  local word words="${commands.map(({ name }) => name).join(' ')} --config --help --version"
  for word in "\${COMP_WORDS[@]:1:COMP_CWORD-1}"; do
    case "$word" in
${cases.join('\n')}
    esac
  done
  COMPREPLY=($(compgen -W "$words" -- "\${COMP_WORDS[COMP_CWORD]}"))
}
complete -o default -F _noderoll noderoll
`;
}

function fish(commands: readonly CommandSpec[]): string {
  const lines = commands.flatMap((spec) => {
    const within = `complete -c noderoll -n '__fish_seen_subcommand_from ${spec.name}'`;
    return [
      `complete -c noderoll -f -n __fish_use_subcommand -a ${spec.name} -d '${spec.summary.replaceAll("'", "\\'")}'`,
      ...flagsOf(spec).map((flag) => `${within} -l ${flag.slice(2)}`),
      ...(takesPool(spec) ? [`${within} -f -a '(__noderoll_pools)'`] : []),
    ];
  });
  return `function __noderoll_pools\n  ${POOLS}\nend\n${lines.join('\n')}\n`;
}

const SCRIPTS = new Map([
  ['bash', bash],
  ['zsh', (commands: readonly CommandSpec[]) => `autoload -U +X bashcompinit && bashcompinit\n${bash(commands)}`],
  ['fish', fish],
]);

export function completionOf(commands: readonly CommandSpec[]): (invocation: Invocation) => Promise<number> {
  return async ({ operand, terminal }) => {
    const script = SCRIPTS.get(operand);
    if (!script)
      throw new Failure('invalid', `There is no completion for ${operand}.`, { wayOut: 'Name bash, zsh or fish.' });
    terminal.raw(script(commands));
    return EXIT.done;
  };
}
