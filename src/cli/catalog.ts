import type { CommandSpec } from './command-spec.ts';

const VAR_FILE = [
  '--var-file <file>',
  'Terraform variables or ARM parameters; repeat it, and the last file wins',
  'repeatable',
] as const;
const JSON_OUTPUT = ['--json', 'print one JSON value on stdout, and progress on stderr'] as const;
const TO = ['--to <revision>', 'a template version, image or release, in place of what the pool launches now'] as const;
const REFRESH = ['--refresh', "replace today's nodes even if nothing changed"] as const;
const WAIT = ['--wait', 'with a cloud runner, follow the rollout to its end (the local runner always does)'] as const;

const UNDRAINED = [
  '--force',
  'while the cluster cannot be reached, remove failed and surge machines undrained',
] as const;

function steering(name: 'approve' | 'abort' | 'rollback', summary: string): CommandSpec {
  const load = async () => (await import('./commands/steer.ts')).steer(name);
  const force = name === 'approve' ? [] : [UNDRAINED];
  return {
    name,
    operand: '<pool>',
    summary,
    options: [...force, WAIT, JSON_OUTPUT],
    examples: [`${name} workers`],
    load,
  };
}

function onNode(name: 'skip' | 'force', summary: string): CommandSpec {
  const load = async () => (await import('./commands/steer.ts')).steer(name);
  return {
    name,
    operand: '<pool> <node>',
    summary,
    options: [WAIT, JSON_OUTPUT],
    examples: [`${name} workers NODE`],
    load,
  };
}

/** Every command. Help, shell completion and the reference in docs/ all come from this. */
export const COMMANDS: readonly CommandSpec[] = [
  {
    name: 'demo',
    summary: 'roll an embedded pool to a good image, then watch a bad one being rolled back',
    options: [JSON_OUTPUT],
    examples: ['demo'],
    load: async () => (await import('./commands/demo.ts')).demo,
  },
  {
    name: 'practice',
    summary: 'type commands against a simulated pool, to learn them with no account',
    options: [],
    examples: ['practice'],
    load: async () => (await import('./commands/practice.ts')).practice,
  },
  {
    name: 'init',
    operand: '[cloud]',
    summary: 'find the pools of an account, subscription or project, and write a config',
    options: [
      ['--scope <scope>', 'the region, subscription or project to look in'],
      ['--name <pattern>', 'only pools whose name matches, with * for any text'],
      ['--tag <tags...>', 'only pools with these tags or labels, each KEY or KEY=VALUE'],
      ['--from <path>', "take each pool's policy from these files, as import reads them"],
      VAR_FILE,
      JSON_OUTPUT,
    ],
    examples: ['init', "init aws --scope eu-west-1 --name 'prod-*' --tag team=shop", 'init aws --from terraform/prod'],
    load: async () => (await import('./commands/init.ts')).init,
  },
  {
    name: 'import',
    operand: '<path>',
    summary: 'print the config that says the same as Terraform, ARM, Cluster API or cloud CLI files',
    options: [VAR_FILE, JSON_OUTPUT],
    examples: ['import workers.tf', 'import terraform/prod --var-file prod.tfvars'],
    load: async () => (await import('./commands/import.ts')).importFiles,
  },
  {
    name: 'infra',
    operand: '<cloud>',
    summary: "write a folder that is ready to deploy, with its parameters taken from the config's pools",
    options: [['--out <dir>', 'the folder (default noderoll-CLOUD)'], JSON_OUTPUT],
    examples: ['infra aws --out deploy'],
    load: async () => (await import('./commands/infra.ts')).infra,
  },
  {
    name: 'validate',
    summary: 'check the config, without calling any cloud',
    options: [JSON_OUTPUT],
    examples: ['validate --json'],
    load: async () => (await import('./commands/validate.ts')).validate,
  },
  {
    name: 'doctor',
    operand: '[pool]',
    summary: 'check credentials, permissions, state, deployment and what the runner can reach',
    options: [JSON_OUTPUT],
    examples: ['doctor', 'doctor workers'],
    load: async () => (await import('./commands/doctor.ts')).doctor,
  },
  {
    name: 'plan',
    operand: '<pool>',
    summary: 'show what a rollout would do, how long it would take, and what would block it',
    options: [TO, REFRESH, ['--strict', 'exit with 4 if something would block'], JSON_OUTPUT],
    examples: ['plan workers', 'plan workers --strict'],
    load: async () => (await import('./commands/plan.ts')).showPlan,
  },
  {
    name: 'apply',
    summary: 'publish the config for the functions, and record last known good; it starts nothing',
    options: [['--dry-run', 'show what would change'], JSON_OUTPUT],
    examples: ['apply'],
    load: async () => (await import('./commands/apply.ts')).apply,
  },
  {
    name: 'start',
    operand: '<pool>',
    summary: 'bring a pool to its current revision, or attach to its rollout',
    options: [
      TO,
      REFRESH,
      ['--node <nodes...>', "replace these nodes and no other, each by its machine's ID or its Node's name"],
      WAIT,
      ['--force', 'start a quarantined revision, outside a window, or with every old node silent'],
      JSON_OUTPUT,
    ],
    examples: ['start workers', 'start workers --refresh', 'start workers --node NODE', 'start workers --to 7 --json'],
    load: async () => (await import('./commands/steer.ts')).steer('start'),
  },
  {
    name: 'status',
    operand: '[pool]',
    summary: 'show where each pool stands',
    options: [
      ['--watch', 'follow running rollouts until they end or halt'],
      ['--attention', 'only the pools that need a person, by the store alone'],
      ['--prometheus', "metrics in Prometheus's text format, by the store alone"],
      JSON_OUTPUT,
    ],
    examples: ['status', 'status workers --watch', 'status --attention', 'status --prometheus'],
    load: async () => (await import('./commands/status.ts')).status,
  },
  {
    name: 'explain',
    operand: '<pool>',
    summary: 'tell why the last rollout failed or this one waits, with the evidence and what to run next',
    options: [['--rollout <id>', 'in place of the latest'], JSON_OUTPUT],
    examples: ['explain workers'],
    load: async () => (await import('./commands/explain.ts')).explain,
  },
  {
    name: 'history',
    operand: '<pool>',
    summary: "list a pool's rollouts, or tell the story of one",
    options: [
      ['--rollout <id>', 'every event of this rollout'],
      ['--limit <count>', 'how many to list (default 20)'],
      JSON_OUTPUT,
    ],
    examples: ['history workers'],
    load: async () => (await import('./commands/history.ts')).history,
  },
  {
    name: 'report',
    operand: '[pool]',
    summary: 'write one rollout, or the whole fleet, as a self-contained HTML page',
    options: [
      ['--all', 'every pool, with its latest rollout'],
      ['--rollout <id>', 'in place of the latest'],
      ['-o, --output <file>', 'default POOL-ROLLOUT.html or fleet.html; - for stdout'],
      JSON_OUTPUT,
    ],
    examples: ['report workers -o rollout.html', 'report --all'],
    load: async () => (await import('./commands/report.ts')).report,
  },
  {
    name: 'pause',
    operand: '[pool]',
    summary: 'halt a rollout where it is',
    options: [['--all', 'halt every rollout, and let none begin'], JSON_OUTPUT],
    examples: ['pause workers', 'pause --all'],
    load: async () => (await import('./commands/fleet.ts')).poolOrFleet('pause'),
  },
  {
    name: 'resume',
    operand: '[pool]',
    summary: 'go on with a halted rollout',
    options: [
      ['--all', 'undo pause --all'],
      ['--reconfigure', "go on under the config's present policy (with a cloud runner, apply it first)"],
      WAIT,
      JSON_OUTPUT,
    ],
    examples: ['resume workers', 'resume --all'],
    load: async () => (await import('./commands/fleet.ts')).poolOrFleet('resume'),
  },
  steering('approve', 'pass a checkpoint, or end a soak early'),
  steering('abort', 'end a rollout where it is, and clean up'),
  steering('rollback', 'go back to the last good revision, and quarantine this one'),
  onNode('skip', 'leave one stuck node for later, and go on with the others'),
  onNode('force', "delete one stuck node's pods past their budgets"),
  {
    name: 'quarantine',
    operand: '[pool]',
    summary: 'list what is quarantined, or lift that for the pool and the fleet',
    options: [['--lift <revision>', "a revision's label, or an image"], JSON_OUTPUT],
    examples: ['quarantine', 'quarantine workers --lift REVISION'],
    load: async () => (await import('./commands/quarantine.ts')).quarantine,
  },
  {
    name: 'gate',
    operand: '[pool]',
    summary: 'exit with 4 while a rollout or a pin stands, to stop a Terraform pipeline',
    options: [['--running', 'only while a rollout is running, so that a fix gets past a pin or a halt'], JSON_OUTPUT],
    examples: ['gate', 'gate --running'],
    load: async () => (await import('./commands/gate.ts')).gate,
  },
  {
    name: 'release',
    operand: '<pool>',
    summary: 'undo all that is ours, the pin included, and forget the pool, even if it or its state is gone',
    options: [JSON_OUTPUT],
    examples: ['release workers'],
    load: async () => (await import('./commands/release.ts')).release,
  },
  {
    name: 'event',
    operand: '<file>',
    summary: 'feed a cloud event by hand',
    options: [['--dry-run', 'only name the pools that it concerns'], JSON_OUTPUT],
    examples: ['event event.json --dry-run --json'],
    load: async () => (await import('./commands/automatic.ts')).event,
  },
  {
    name: 'sweep',
    summary: 'look at every pool once: start what is due, revive what died, repair',
    options: [JSON_OUTPUT],
    examples: ['sweep'],
    load: async () => (await import('./commands/automatic.ts')).sweepOnce,
  },
  {
    name: 'completion',
    operand: '<shell>',
    summary: 'print the completion script for bash, zsh or fish',
    options: [],
    examples: ['completion bash'],
    load: async () => (await import('./commands/completion.ts')).completionOf(COMMANDS),
  },
];
