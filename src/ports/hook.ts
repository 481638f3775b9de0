import type { HookAnswer, HookCall } from '../rollout/model/hook.ts';

/** Asks a hook once, and never fails. A webhook gets ten seconds; a command runs until it ends, or the signal aborts. */
export type Hook = (call: HookCall, signal: AbortSignal) => Promise<HookAnswer>;
