import type { Value } from '../../value.ts';
import type { Scope } from '../scope.ts';

/** By name. One that reads an unknown argument with `asText` or its like has an unknown result. */
export type Functions = Readonly<Record<string, (args: readonly Value[], scope: Scope) => Value>>;
