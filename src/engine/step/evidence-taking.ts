import { explain } from '../../ports/failure.ts';
import type { Site } from '../../ports/site.ts';
import {
  differencesIn,
  dueExhibits,
  type Exhibit,
  FORMAT,
  type PoolRecord,
  type Rollout,
} from '../../rollout/index.ts';
import { storeEvidence } from '../store/evidence.ts';

const FIRST_LINES = 3;

/** One runner's taking of evidence. It goes on beside the steps, so that none of them waits for a console. */
export class EvidenceTaking {
  readonly #begun = new Set<string>();
  readonly #taken = new Map<string, readonly string[]>();

  /** The first lines of each node's evidence, by its id. */
  get taken(): ReadonlyMap<string, readonly string[]> {
    return this.#taken;
  }

  /** Begins what the record has due. None of the promises fails. */
  follow(site: Site, record: PoolRecord): Promise<void>[] {
    const { rollout } = record;
    const due = dueExhibits(record, site.clock.now()).filter(({ node }) => !this.#begun.has(node.id));
    return rollout ? due.map((exhibit) => this.#take(site, rollout, exhibit)) : [];
  }

  async #take(site: Site, { id, policy, exhibits = [] }: Rollout, exhibit: Exhibit): Promise<void> {
    const { node, control, why, at } = exhibit;
    this.#begun.add(node.id);
    const evidence = await site.evidence?.(node, control, policy.health);
    try {
      if (evidence) await storeEvidence(site, id, exhibits.indexOf(exhibit), { ...evidence, format: FORMAT, why, at });
    } catch (error) {
      const text = `its evidence could not be stored: ${explain(error)}`;
      site.log({
        level: 'warn',
        at: site.clock.now(),
        pool: site.name,
        rollout: id,
        kind: 'failure',
        node: node.id,
        text,
      });
    }
    this.#taken.set(node.id, evidence ? differencesIn(evidence).slice(0, FIRST_LINES) : []);
  }
}
