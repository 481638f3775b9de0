import pMap from 'p-map';
import * as z from 'zod';
import type { Budget } from '../../rollout/model/cluster.ts';
import type { Api } from './api.ts';
import { count, type Metadata } from './objects.ts';
import { selectorSchema, selects } from './selectors.ts';

const budgetSchema = z.object({
  metadata: z.object({ namespace: z.string(), name: z.string() }),
  spec: z.object({ selector: selectorSchema.nullish() }),
  status: z.object({ disruptionsAllowed: count, currentHealthy: count, desiredHealthy: count, expectedPods: count }),
});
type BudgetObject = z.infer<typeof budgetSchema>;

/** Above this many namespaces, one list of the cluster's budgets is cheaper than one for each. */
const FEW_NAMESPACES = 4;

function budgetOf({ metadata, status }: BudgetObject): Budget {
  return {
    name: `${metadata.namespace}/${metadata.name}`,
    allowed: status.disruptionsAllowed,
    healthy: status.currentHealthy,
    required: status.desiredHealthy,
    expected: status.expectedPods,
  };
}

/** Reads the budgets that may cover these pods, and gives those of each. */
export async function readBudgets(api: Api, pods: readonly Metadata[]): Promise<(pod: Metadata) => Budget[]> {
  const namespaces = [...new Set(pods.map(({ namespace }) => `/namespaces/${namespace}`))];
  const scopes = namespaces.length > FEW_NAMESPACES ? [''] : namespaces;
  const lists = await pMap(scopes, (scope) => api.list(`/apis/policy/v1${scope}/poddisruptionbudgets`, budgetSchema));
  const budgets = lists.flat();
  return ({ namespace, labels }) =>
    budgets
      .filter(
        ({ metadata, spec }) => metadata.namespace === namespace && spec.selector && selects(spec.selector, labels),
      )
      .map(budgetOf);
}
