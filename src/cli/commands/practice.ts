import { createInterface } from 'node:readline';
import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import type { VirtualClock } from '../../simulator/virtual-clock.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import { PracticePool } from '../practice-pool.ts';
import { table } from '../terminal.ts';

const PROMPT = 'practice> ';
/** The simulated time that passes before each line. */
const TYPING_MS = 30_000;

/** The commands that need no config file and no cloud. */
const COMMANDS = 'plan start status explain history report quarantine resume approve abort rollback skip force'.split(
  ' ',
);

function helpOf({ actions }: PracticePool): string[] {
  return [
    `These work as on a real pool: ${COMMANDS.join(', ')}.`,
    'These stand in for your cloud and your cluster:',
    ...table([...Object.entries(actions).map(([line, { summary }]) => [`  ${line}`, summary]), ['  exit', 'leave']]),
  ];
}

/** Unlike `VirtualClock.run`, it does not fail when nothing sleeps, since a command may be waiting for a real file. */
async function skippingWaits(clock: VirtualClock, work: Promise<unknown>): Promise<void> {
  const ended = work.then(() => true);
  while (!(await Promise.race([ended, setImmediate(false)]))) clock.skip();
}

export async function practice({ terminal, process, run }: Invocation): Promise<number> {
  const pool = new PracticePool();
  await pool.adopt();
  const say = (lines: readonly string[]): void => terminal.result(undefined, lines);
  const inside = { ...process, env: { ...process.env, NODEROLL_USER: 'you' }, pools: pool.connect.bind(pool) };

  say(['The simulated pool "workers" has 3 nodes. Nothing here touches a cloud. Type help for the commands.']);
  terminal.raw(PROMPT);
  for await (const line of createInterface({ input: process.stdin?.() ?? Readable.from([]) })) {
    const words = [...line.matchAll(/'([^']*)'|\S+/g)].map(([word, quoted]) => quoted ?? word);
    const args = words[0] === 'noderoll' ? words.slice(1) : words;
    const [first = ''] = args;
    const action = Object.entries(pool.actions).find(([name]) => name === args.join(' '))?.[1];
    if (first === 'exit') break;
    await pool.clock.run(pool.clock.sleep(TYPING_MS));
    if (action) say(action.run());
    else if (args.includes('--watch'))
      say(['Time passes here only while a command runs, so there is nothing to watch.']);
    else if (COMMANDS.includes(first)) await skippingWaits(pool.clock, run(args, inside));
    else if (first !== '') say(helpOf(pool));
    terminal.raw(PROMPT);
  }
  terminal.raw('\n');
  return EXIT.done;
}
