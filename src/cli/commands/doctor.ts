import pMap from 'p-map';
import { readPublished } from '../../config/published.ts';
import { examine } from '../../engine/examination.ts';
import { finding } from '../../engine/step/inspection.ts';
import { type Sizes, terraformAdvice } from '../../import/advice.ts';
import { Failure, type FailureKind, unless } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { canonical, type Finding, PLAIN_QUESTION } from '../../rollout/index.ts';
import { checkPins } from '../check-pins.ts';
import { type Estate, openEstate } from '../estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';
import type { Line } from '../terminal.ts';
import { whoIs } from '../who.ts';

const COLOURS = { ok: 'green', failed: 'red', unknown: 'yellow' } as const;

async function publishedAsHere({ config }: Estate, site: Site): Promise<string> {
  const isPool = ({ name }: { name: string }): boolean => name === site.name;
  const published = (await readPublished(site.store)).pools.find(isPool);
  if (published && canonical(published) === canonical(config.pools.find(isPool)))
    return 'the functions have this config';
  throw new Failure('invalid', `The functions have ${published ? 'another' : 'no'} config for this pool.`, {
    wayOut: 'Run: noderoll apply',
  });
}

/** A pool that cannot be read gets no advice on its size. Its findings already say what is wrong. */
const UNREADABLE: FailureKind[] = ['credentials', 'denied', 'throttled', 'unanswered', 'missing', 'invalid'];

async function sizesOf(site: Site): Promise<Sizes> {
  const { desired, maximum } = await (await site.pool()).observe(PLAIN_QUESTION);
  return { desired, maximum };
}

export async function doctor(invocation: Invocation): Promise<number> {
  const estate = await openEstate(invocation);
  await checkPins(estate.chosen(), invocation);
  const check = async (site: Site): Promise<{ pool: string; findings: Finding[]; terraform: string[] }> => {
    const deployment = site.workflow ? [await finding('deployment', () => publishedAsHere(estate, site))] : [];
    const rest = deployment.some(({ result }) => result === 'failed') ? [] : await examine(site, whoIs(invocation));
    const sizes = await sizesOf(site).catch(unless(...UNREADABLE));
    const terraform = estate.config.pools
      .filter(({ name }) => name === site.name)
      .flatMap((spec) => terraformAdvice(spec, sizes));
    return { pool: site.name, findings: [...deployment, ...rest], terraform };
  };
  const pools = await pMap(estate.chosen(), check, { concurrency: 4 });
  const ok = pools.every(({ findings }) => findings.every(({ result }) => result !== 'failed'));
  const lines = pools.flatMap(({ pool, findings, terraform }): Line[] => [
    [['bold', pool]],
    ...findings.map(
      ({ check, result, text }): Line => [
        '  ',
        [COLOURS[result], result.padEnd(7)],
        ` ${check}: ${text.replaceAll('\n', '\n        ')}`,
      ],
    ),
    ...terraform.map((advice): Line => ['  ', ['dim', 'advice '], ` if Terraform manages it: ${advice}`]),
  ]);
  invocation.terminal.result({ ok, pools }, lines);
  return ok ? EXIT.done : EXIT.stopped;
}
