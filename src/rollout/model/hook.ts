import type { HookPoint, HookSpec, Policy } from './policy.ts';

/** What a hook is told. It holds no secret. */
export interface HookMessage {
  readonly hook: HookPoint;
  /** The same on every repeat. */
  readonly id: string;
  readonly pool: string;
  readonly rollout: string;
  readonly revision: string;
  readonly node: { readonly id: string; readonly name: string; readonly address: string | null; readonly zone: string };
}

export interface HookCall {
  readonly spec: HookSpec;
  readonly message: HookMessage;
}

/** `not-yet` is also for no answer, or one that makes no sense. `words` is one short line. */
export interface HookAnswer {
  readonly kind: 'done' | 'not-yet' | 'no';
  readonly words: string;
}

export function hooksAt({ hooks }: Policy, point: HookPoint): readonly HookSpec[] {
  return hooks?.[point] ?? [];
}

/** The host or the program, since the rest of a URL or of a command line may be a secret. */
export function hookName(spec: HookSpec): string {
  return spec.kind === 'webhook' ? new URL(spec.url).host : (spec.command[0] ?? '');
}
