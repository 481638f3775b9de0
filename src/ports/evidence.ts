import type { Evidence, NodeAddress } from '../rollout/model/evidence.ts';
import type { HealthPolicy } from '../rollout/model/policy.ts';

/** Looks at a failed node, and at an old one beside it. It answers within ten seconds, and never fails. */
export type TakeEvidence = (
  node: NodeAddress,
  control: NodeAddress | undefined,
  health: HealthPolicy,
) => Promise<Evidence>;
