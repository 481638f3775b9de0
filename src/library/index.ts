import * as engine from '../engine/index.ts';
import type { Ending } from '../engine/runners/local-runner.ts';
import type { Run, Stepped } from '../engine/step/step.ts';
import type { FleetRecord } from '../engine/store/fleet.ts';
import type { Site } from '../ports/site.ts';
import type { PoolRecord, Request } from '../rollout/index.ts';
import { type RecordView, recordView } from './record-view.ts';

// The engine as the library exports it. Where a record goes out, it goes as a `RecordView`.

export type { Fleet, History, Site, Swept, Triggered } from '../engine/index.ts';
export { command, forget, listHistory, requestFor, sweep, turn } from '../engine/index.ts';
export type { RecordView as PoolRecord } from './record-view.ts';

type Place = Pick<Site, 'name' | 'store'>;
type Shown<T> = Omit<T, 'record'> & { readonly record: RecordView };

function shown<T extends { readonly record: PoolRecord }>({ record, ...rest }: T): Shown<T> {
  return { ...rest, record: recordView(record) };
}

export async function readRecord(place: Place): Promise<RecordView> {
  return recordView(await engine.readRecord(place));
}

export async function adoptPool(site: Site): Promise<RecordView> {
  return recordView(await engine.adoptPool(site));
}

export async function step(site: Site, run: Run, request?: Request): Promise<Shown<Stepped>> {
  return shown(await engine.step(site, run, request));
}

export async function runLocally(
  site: Site,
  { request, onStep }: { readonly request?: Request; readonly onStep?: (stepped: Shown<Stepped>) => void } = {},
): Promise<Shown<Ending>> {
  return shown(await engine.runLocally(site, { request, onStep: onStep && ((stepped) => onStep(shown(stepped))) }));
}

/** `_known` is accepted for compatibility and ignored: the engine cannot use a `RecordView`, so it reads the record. */
export function readHistory(place: Place, id: string, _known?: RecordView): Promise<engine.History | undefined> {
  return engine.readHistory(place, id);
}

/** `known.record` is ignored, as in `readHistory`. */
export function trigger(
  site: Site,
  cause: string,
  known: { fleet?: FleetRecord; record?: RecordView | undefined } = {},
): Promise<engine.Triggered> {
  return engine.trigger(site, cause, { fleet: known.fleet });
}
