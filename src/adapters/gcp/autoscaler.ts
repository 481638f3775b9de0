import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Attempt } from '../../ports/pool.ts';
import type { Setting } from '../../rollout/model/pool.ts';
import type { GroupAddress } from './addresses.ts';
import type { Api } from './api.ts';
import { linkSchema, type Manager } from './manager.ts';
import { type Handle, start } from './operations.ts';
import { nameOf, parentOf } from './paths.ts';

// A rollout holds an autoscaler to ONLY_SCALE_OUT, and turns it OFF for the moment of each resize, which Google refuses
// otherwise. A note in its description, written in the same call, tells our OFF from its owner's after a crash.

export const AUTOSCALER = 'autoscaler';
const SCALES_OUT = 'ONLY_SCALE_OUT by noderoll';
export const PAUSED = 'OFF by noderoll';
const NOTE = / ?\[(\w+) by noderoll since (\S+)\]/;
/**
 * An autoscaler may take longer than a step to turn off. Our pause then stays for this long, so that the next step can
 * resize. If each step undid it, such a group would never grow.
 */
const PAUSE_GRACE_MS = 30_000;

const autoscalerSchema = z
  .object({
    selfLink: linkSchema,
    description: z.string().default(''),
    autoscalingPolicy: z.object({ mode: z.string().default('ON'), minNumReplicas: z.int().default(0) }),
  })
  .transform(({ selfLink, description, autoscalingPolicy: { mode, minNumReplicas } }) => {
    const [, noted, since = ''] = NOTE.exec(description) ?? [];
    return {
      path: selfLink,
      description: description.replace(NOTE, ''),
      mode,
      /** The mode, and whether we set it. */
      value: noted === mode ? `${mode} by noderoll` : mode,
      since: Date.parse(since),
      minimum: minNumReplicas,
    };
  });
export type Autoscaler = z.infer<typeof autoscalerSchema>;

/** Undefined if the group has none, or its owner has turned it off. */
export async function readAutoscaler(
  api: Api,
  manager: Manager,
  signal?: AbortSignal,
): Promise<Autoscaler | undefined> {
  const path = manager.status.autoscaler;
  if (path === undefined) return undefined;
  const call = { service: 'compute', path, doing: `read autoscaler ${path}`, signal } as const;
  const autoscaler = await api.read(call, autoscalerSchema).catch(unless('missing'));
  return autoscaler?.value === 'OFF' ? undefined : autoscaler;
}

export function autoscalerSetting(
  { value, since }: Autoscaler,
  choice: GroupAddress['autoscaler'],
  now: number,
): Setting {
  if (choice === 'pause') return { key: AUTOSCALER, value, needed: PAUSED, via: [SCALES_OUT] };
  const passing = value === PAUSED && now - since < PAUSE_GRACE_MS;
  return { key: AUTOSCALER, value: passing ? SCALES_OUT : value, needed: SCALES_OUT, via: [PAUSED] };
}

/** The value that the autoscaler goes back to after a resize. */
export function resumedValue({ value }: Autoscaler, choice: GroupAddress['autoscaler']): string {
  return value === PAUSED && choice !== 'pause' ? SCALES_OUT : value;
}

export function setAutoscaler(
  api: Api,
  { path, description }: Autoscaler,
  value: string,
  attempt: Attempt,
): Promise<Handle | undefined> {
  const [mode] = value.split(' ');
  const note = value === mode ? '' : `${description && ' '}[${value} since ${new Date(api.clock.now()).toISOString()}]`;
  const name = nameOf(path);
  return start(
    api,
    {
      method: 'PATCH',
      path: `${parentOf(path)}/autoscalers`,
      query: { autoscaler: name },
      body: { name, description: description + note, autoscalingPolicy: { mode } },
      doing: `set autoscaler ${name} to ${mode}`,
    },
    attempt,
  );
}
