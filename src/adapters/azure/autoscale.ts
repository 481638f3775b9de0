import * as z from 'zod';
import { Failure, unless } from '../../ports/failure.ts';
import { jsonSchema } from '../../rollout/model/json.ts';
import type { PoolView } from '../../rollout/model/pool.ts';
import type { Arm } from './arm.ts';
import { parseId, sameId } from './ids.ts';

const READ = 'Microsoft.Insights/AutoscaleSettings/Read';
export const AUTOSCALE_WRITE = 'Microsoft.Insights/AutoscaleSettings/Write';
export const AUTOSCALE = 'autoscale';
const VERSION = 'api-version=2022-10-01';
/** Most sets have no setting, and are not asked at every look. */
const ABSENCE_KEPT_MS = 5 * 60_000;

const profileSchema = z
  .object({
    capacity: z.object({ minimum: z.string(), maximum: z.string() }).catchall(jsonSchema),
    rules: z.array(jsonSchema).default([]),
  })
  .catchall(jsonSchema);

/** It is written back whole, so what we do not read is kept. */
const settingSchema = z.object({
  id: z.string(),
  name: z.string(),
  properties: z
    .object({
      enabled: z.boolean().default(false),
      targetResourceUri: z.string().default(''),
      profiles: z.array(profileSchema),
    })
    .catchall(jsonSchema),
});
type AutoscaleSetting = z.infer<typeof settingSchema>;

/** It answers to no load and no schedule, so all that it can do in a rollout is to take the surge away. */
function onlyHoldsSize({ properties: { profiles } }: AutoscaleSetting): boolean {
  return (
    profiles.length === 1 &&
    profiles.every(({ capacity, rules }) => rules.length === 0 || capacity.minimum === capacity.maximum)
  );
}

/** A scale set's autoscale setting in Azure Monitor. It has one at most, which is looked for in its own resource group. */
export class Autoscale {
  readonly #arm: Arm;
  readonly #setId: string;
  readonly #now: () => number;
  #absentAt = Number.NEGATIVE_INFINITY;

  constructor(arm: Arm, setId: string, now: () => number) {
    this.#arm = arm;
    this.#setId = setId;
    this.#now = now;
  }

  /** The setting, if it is one that a rollout switches off. */
  async toPause(): Promise<AutoscaleSetting | undefined> {
    const setting = await this.#read().catch(unless('denied'));
    return setting && onlyHoldsSize(setting) ? setting : undefined;
  }

  async view(): Promise<Pick<PoolView, 'settings' | 'blindSpots' | 'caveats'>> {
    try {
      const setting = await this.#read();
      if (!setting) return { settings: [] };
      const { enabled } = setting.properties;
      if (onlyHoldsSize(setting)) return { settings: [{ key: AUTOSCALE, value: String(enabled), needed: 'false' }] };
      const caveat = `The autoscale setting ${setting.name} stays on, and its scale-in deletes nodes undrained. Keep its maximum above the surge, or switch it off for the rollout.`;
      return { settings: [], caveats: enabled ? [caveat] : [] };
    } catch (error) {
      if (!(error instanceof Failure) || error.kind !== 'denied') throw error;
      return {
        settings: [],
        blindSpots: [{ what: 'whether an autoscale setting would take the surge away', grant: READ }],
      };
    }
  }

  async enable(enabled: boolean, signal: AbortSignal): Promise<undefined> {
    const setting = await this.#read();
    if (!setting) return;
    const call = { subject: `autoscale setting ${setting.name}`, action: AUTOSCALE_WRITE, signal };
    await this.#arm.send(call, `${setting.id}?${VERSION}`, {
      method: 'patch',
      body: { properties: { ...setting.properties, enabled } },
    });
  }

  async #read(): Promise<AutoscaleSetting | undefined> {
    if (this.#now() - this.#absentAt < ABSENCE_KEPT_MS) return undefined;
    const { subscription, group } = parseId(this.#setId);
    const path = `/subscriptions/${subscription}/resourceGroups/${group}/providers/Microsoft.Insights/autoscalesettings?${VERSION}`;
    // A subscription that never had a setting has not registered their provider, and answers 409.
    const all = await this.#arm
      .list({ subject: `resource group ${group}`, action: READ }, path, settingSchema)
      .catch(unless('conflict', 'missing'));
    const setting = all?.find(({ properties }) => sameId(properties.targetResourceUri, this.#setId));
    if (!setting) this.#absentAt = this.#now();
    return setting;
  }
}
