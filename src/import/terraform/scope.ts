import type { Budget } from '../budget.ts';
import type { Unknown, Value } from '../value.ts';
import type { Templates } from './syntax.ts';

/** What an expression may refer to. */
export interface Scope {
  /** `each`, `count` and iterators. */
  readonly names: ReadonlyMap<string, Value>;
  /** A variable, local, module or resource, with the number of the path's parts that name it. */
  readonly resolve: (path: readonly string[]) => [Value, number];
  /** Undefined for a file that is not there. */
  readonly readFile: (path: string) => string | Unknown | undefined;
  readonly templates: Templates;
  readonly budget: Budget;
  /** Inside `try` and `can`: told of each part that might fail for all we know. */
  readonly mightFail?: ((what: string) => void) | undefined;
}

export function bind(scope: Scope, names: readonly (readonly [string, Value])[]): Scope {
  scope.budget.spend(2 + scope.names.size);
  return { ...scope, names: new Map([...scope.names, ...names]) };
}
