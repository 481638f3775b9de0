import { excerpt } from '../adapters/excerpt.ts';
import type { TakeEvidence } from '../ports/evidence.ts';
import { explain } from '../ports/failure.ts';
import type { Site } from '../ports/site.ts';
import type { Evidence, NodeAddress } from '../rollout/model/evidence.ts';
import { type HealthPolicy, SECOND_MS } from '../rollout/model/policy.ts';

const TIMEOUT_MS = 10 * SECOND_MS;
/** These keep one node's evidence, with the health port's reply, under 64 kB. */
const MOST_BYTES = { list: 4000, console: 24_000 };

/** The first lines that fit, as JSON counts them. */
function within(bytes: number, lines: readonly string[]): string[] {
  let left = bytes;
  return lines
    .slice(0, bytes)
    .map((line) => excerpt(line, 400))
    .filter((line) => {
      left -= Buffer.byteLength(JSON.stringify(line)) + 1;
      return left >= 0 && line !== '';
    });
}

export interface Sources extends Pick<Site, 'probe' | 'cluster' | 'clock'> {
  readonly consoleOutput: (providerId: string) => Promise<string | undefined>;
}

/** Asks the health port, the cluster and the cloud at once. What one of them does not give is named among the gaps. */
export function evidenceFrom({ probe, cluster, consoleOutput, clock }: Sources): TakeEvidence {
  return async (node, control, health) => {
    const signal = clock.timeout(TIMEOUT_MS);
    const late = new Promise<Error>((resolve) =>
      signal.addEventListener('abort', () => resolve(new Error('no answer in time'))),
    );
    const gaps: string[] = [];
    async function part<T>(what: string, reading: Promise<T> | undefined): Promise<T | undefined> {
      try {
        return await Promise.race([reading, late.then((error) => Promise.reject(error))]);
      } catch (error) {
        gaps.push(`${what}: ${explain(error)}`);
        return undefined;
      }
    }
    async function look({ id, address, nodeName }: NodeAddress, { via }: HealthPolicy) {
      const [reply, report] = await Promise.all([
        part(
          `the health port of ${id}`,
          via === 'direct' || via === 'apiserver' ? probe({ address, nodeName }, health) : undefined,
        ),
        part(
          `the Node of ${id}`,
          nodeName === undefined ? undefined : cluster?.().then((api) => api.report?.(nodeName)),
        ),
      ]);
      const appearance = {
        node: id,
        probe: reply && excerpt(reply.detail),
        body: reply?.body && excerpt(reply.body, 1000),
        conditions: within(MOST_BYTES.list, report?.conditions ?? []),
        taints: within(MOST_BYTES.list, report?.taints ?? []),
      };
      return { appearance, report };
    }

    const [{ appearance, report }, old, output = ''] = await Promise.all([
      look(node, health),
      control && look(control, health),
      part('its console', consoleOutput(node.providerId)),
    ]);
    const evidence: Evidence = {
      ...appearance,
      events: within(MOST_BYTES.list, report?.events ?? []),
      pods: within(MOST_BYTES.list, report?.pods ?? []),
      console: within(MOST_BYTES.console, output.split('\n').reverse()).reverse(),
      control: old && { ...old.appearance, body: undefined },
      gaps: within(MOST_BYTES.list, [...gaps, ...(report?.gaps ?? [])]),
    };
    return evidence;
  };
}
