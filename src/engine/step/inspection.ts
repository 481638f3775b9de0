import { explain, Failure } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import { answered, examined, type Finding, type PoolRecord, type Request } from '../../rollout/index.ts';
import { updateRecord } from '../store/records.ts';
import { observe } from './observe.ts';

// What `doctor` asks of whoever would drive a rollout: this machine, or the deployed function. It changes no pool.

const WAYS_OUT = {
  here: {
    pool: "Grant each on the resource named, or else on the pool; the cloud's guide in docs/ has the role.",
    cluster: 'Apply infra/kubernetes/role.yaml, and bind it to this user.',
  },
  deployed: {
    pool: "Run noderoll infra and its deploy.sh again. Or grant each to the function's role, on the resource named or else on the pool.",
    cluster:
      "Run the cluster.sh that noderoll infra writes. It binds infra/kubernetes/role.yaml to the function's user.",
  },
};

export async function finding(check: string, look: () => Promise<string | undefined>): Promise<Finding> {
  try {
    const text = await look();
    return text === undefined
      ? { check, result: 'unknown', text: 'it cannot be checked without a change' }
      : { check, result: 'ok', text };
  } catch (error) {
    if (!(error instanceof Failure)) throw error;
    return { check, result: 'failed', text: explain(error) };
  }
}

function granted(lacking: readonly string[] | undefined, wayOut: string): string | undefined {
  if (lacking?.length) throw new Failure('denied', `Not allowed: ${lacking.join(', ')}.`, { wayOut });
  return lacking && 'all that a rollout and a rollback need is allowed';
}

/** Each further line of a reply is something that a rollout would go without. */
export function findingsOfSight(site: Site, { outcome, reason }: { outcome: string; reason: string }): Finding[] {
  if (outcome === 'refused') return [{ check: 'sight', result: 'failed', text: reason }];
  const [reached, ...caveats] = reason.split('\n');
  return [
    { check: 'sight', result: 'ok', text: `${site.workflow ? 'the deployed function' : 'this machine'}: ${reached}` },
    ...caveats.map((text): Finding => ({ check: 'gates', result: 'unknown', text })),
  ];
}

export async function inspect(site: Site, record: PoolRecord, request: Request) {
  const wayOut = site.workflow ? WAYS_OUT.deployed : WAYS_OUT.here;
  const connect = site.cluster;
  const look = observe(site, { ...record, rollout: undefined, requests: [request] }).then(
    examined,
    (error: unknown) => {
      if (!(error instanceof Failure)) throw error;
      return { outcome: 'refused', reason: explain(error) } as const;
    },
  );
  const [reply, ...permissions] = await Promise.all([
    look,
    finding('permissions', async () => granted(await (await site.pool()).lacks?.(), wayOut.pool)),
    ...(connect ? [finding('kubernetes', async () => granted(await (await connect()).lacks?.(), wayOut.cluster))] : []),
  ]);
  return { ...reply, findings: [...permissions, ...findingsOfSight(site, reply)] };
}

/** A read that fails is the answer here, where it would fail any other step. */
export async function answerExamination(site: Site, record: PoolRecord, request: Request): Promise<PoolRecord> {
  const reply = await inspect(site, record, request);
  return updateRecord(site, (current) =>
    current.requests.some(({ id }) => id === request.id) ? answered(current, request, reply) : undefined,
  );
}
