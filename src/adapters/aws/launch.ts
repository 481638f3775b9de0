import type { LaunchConfiguration } from '@aws-sdk/client-auto-scaling';
import * as z from 'zod';
import { canonical } from '../../rollout/model/json.ts';
import { digest } from '../digest.ts';
import type { Version } from './templates.ts';

/** Exactly what one node is built from. */
export const launchSchema = z.object({
  /** A launch template's ID, or a launch configuration's name. */
  origin: z.string(),
  name: z.string(),
  /** Absent for a launch configuration. */
  version: z.int().optional(),
  image: z.string(),
  /** A hash of the launch data with this image in it. */
  content: z.string(),
  facts: z.record(z.string(), z.string()),
});
export type Launch = z.infer<typeof launchSchema>;

/** Lists that are sets: tools write them in any order. */
const UNORDERED = new Set(['SecurityGroupIds', 'SecurityGroups', 'Groups', 'Tags', 'TagSpecifications']);

/** Drops what is empty, since an empty field and an absent one launch the same node. */
function tidy(value: unknown, key = ''): unknown {
  if (value instanceof Date) return value.toISOString();
  if (Array.isArray(value)) {
    const items = value.map((item) => tidy(item)).filter((item) => item !== undefined);
    if (UNORDERED.has(key)) items.sort((a, b) => (canonical(a) < canonical(b) ? -1 : 1));
    return items.length > 0 ? items : undefined;
  }
  if (typeof value === 'object' && value !== null) {
    const fields = Object.entries(value)
      .map(([name, item]) => [name, tidy(item, name)])
      .filter(([, item]) => item !== undefined);
    return fields.length > 0 ? Object.fromEntries(fields) : undefined;
  }
  return value === '' || value === null ? undefined : value;
}

const FACT_NAMES: Readonly<Record<string, string>> = { ImageId: 'image', InstanceType: 'size' };
const MAX_FACT_LENGTH = 80;

function describe(data: object): Pick<Launch, 'content' | 'facts'> {
  const fields = Object.entries(tidy(data) ?? {});
  const facts = fields.map(([key, value]) => {
    const text = typeof value === 'string' ? value : canonical(value);
    const hidden = key === 'UserData' || key === 'TagSpecifications' || text.length > MAX_FACT_LENGTH;
    return [FACT_NAMES[key] ?? key.charAt(0).toLowerCase() + key.slice(1), hidden ? `sha256:${digest(value)}` : text];
  });
  return { content: digest(Object.fromEntries(fields)), facts: Object.fromEntries(facts) };
}

export function templateLaunch({ id, name, number, data }: Version, image: string): Launch {
  const { Operator: _owner, ...rest } = data;
  return { origin: id, name, version: number, image, ...describe({ ...rest, ImageId: image }) };
}

export function configurationLaunch(configuration: LaunchConfiguration): Launch {
  const { LaunchConfigurationName: name = '', LaunchConfigurationARN: _arn, CreatedTime: _at, ...data } = configuration;
  return { origin: name, name, image: data.ImageId ?? '', ...describe(data) };
}

export function labelOf({ name, version }: Pick<Launch, 'name' | 'version'>): string {
  return version === undefined ? name : `${name} v${version}`;
}
