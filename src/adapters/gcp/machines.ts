import * as z from 'zod';
import type { NodeState, PoolNode } from '../../rollout/model/pool.ts';
import { type Api, itemsOf } from './api.ts';
import { capacityWayOut } from './failures.ts';
import { linkSchema, type Manager, type Member } from './manager.ts';
import { nameOf, parentOf, partOf } from './paths.ts';

const NAMES_A_FILTER = 40;

const instanceSchema = z.object({
  id: z.string(),
  creationTimestamp: z.string().transform(Date.parse),
  networkInterfaces: z.array(z.object({ networkIP: z.string().optional() })).default([]),
  disks: z.array(z.object({ boot: z.boolean().optional(), source: linkSchema.optional() })).default([]),
});
const INSTANCE_FIELDS = 'nextPageToken,items(id,creationTimestamp,networkInterfaces/networkIP,disks(boot,source))';
const diskSchema = z.object({ selfLink: linkSchema, sourceImage: linkSchema.optional() });

/** What a group's list leaves out. None of it changes in a machine's life. */
interface Details {
  readonly address: string;
  readonly launchedAt: number;
  readonly bootDisk: string | undefined;
  image?: string | undefined;
}

const hasFailed = ({ lastAttempt }: Member): boolean => (lastAttempt?.errors?.errors.length ?? 0) > 0;

export function isGoing({ currentAction }: Member): boolean {
  return currentAction === 'DELETING' || currentAction === 'ABANDONING';
}

/** A place that the group cannot fill shows a machine now and then, for as long as an attempt lasts. */
export function hasMachine(member: Member): boolean {
  const retrying = member.currentAction.startsWith('CREATING') && hasFailed(member);
  return member.id !== undefined && !(retrying && member.instanceStatus !== 'RUNNING');
}

/** A recreated machine keeps its name, so the name alone would not do. */
export function nodeIdOf({ instance, id = '' }: Member): string {
  return `${nameOf(instance)}.${id.slice(-6)}`;
}

function stateOf(member: Member, { targetStoppedSize, targetSuspendedSize }: Manager): NodeState {
  const { currentAction, instanceStatus = '' } = member;
  if (isGoing(member)) return 'leaving';
  if (/^(STOPP|SUSPEND|TERMINATED|DEPROVISIONING)/.test(instanceStatus)) {
    if (/^(STARTING|RESUMING|RESTARTING)$/.test(currentAction)) return 'starting';
    return currentAction !== 'RECREATING' && targetStoppedSize + targetSuspendedSize > 0 ? 'standby' : 'leaving';
  }
  return instanceStatus === 'RUNNING' && currentAction !== 'RECREATING' ? 'running' : 'starting';
}

function healthOf({ instanceHealth }: Member): PoolNode['providerHealth'] {
  const state = instanceHealth[0]?.detailedHealthState;
  if (state === 'HEALTHY' || state === 'DRAINING') return 'healthy';
  return state === 'UNHEALTHY' || state === 'TIMEOUT' ? 'unhealthy' : undefined;
}

export function launchErrorsOf(members: readonly Member[]): string[] {
  const errors = members.flatMap((member) => (hasMachine(member) ? [] : (member.lastAttempt?.errors?.errors ?? [])));
  // The words differ from one machine to the next only by its name.
  const distinct = new Map(errors.map(({ code, message }) => [code, message]));
  return [...distinct].map(([code, message]) => {
    const words = `${message} (${code})`;
    // The core ends the sentence.
    return /QUOTA|POOL_EXHAUSTED/.test(code) ? `${words}. ${capacityWayOut(code).replace(/\.$/, '')}` : words;
  });
}

/** A few names one by one, and many by what they begin with. */
function filterFor(names: readonly string[]): string {
  if (names.length <= NAMES_A_FILTER) return `name eq "(${names.join('|')})"`;
  let [prefix = ''] = names;
  for (const name of names) while (!name.startsWith(prefix)) prefix = prefix.slice(0, -1);
  return `name eq "${prefix}.*"`;
}

/** The machines of one pool. Each is looked up once, with one list for each zone that has new ones. */
export class Machines {
  readonly #api: Api;
  #known = new Map<string | undefined, Details>();

  constructor(api: Api) {
    this.#api = api;
  }

  /** `needsImage`: only its boot disk tells what this member runs. */
  async learn(members: readonly Member[], needsImage: (member: Member) => boolean): Promise<void> {
    // A machine that is being recreated may keep its ID, and nothing else.
    const ids = new Set(members.flatMap(({ id, currentAction }) => (currentAction === 'RECREATING' ? [] : [id])));
    const known = new Map([...this.#known].filter(([id]) => ids.has(id)));
    const staying = members.filter((member) => !isGoing(member) && ids.has(member.id));
    const strangers = staying.flatMap(({ id, instance }) => (known.has(id) ? [] : [instance]));
    for (const instance of await this.#find('instances', strangers, instanceSchema, INSTANCE_FIELDS)) {
      const { id, creationTimestamp: launchedAt, networkInterfaces, disks } = instance;
      const address = networkInterfaces[0]?.networkIP;
      if (address) known.set(id, { address, launchedAt, bootDisk: disks.find(({ boot }) => boot)?.source });
    }
    const unread = staying.filter(needsImage).flatMap(({ id }) => known.get(id) ?? []);
    const wanted = unread.flatMap((details) => ('image' in details ? [] : (details.bootDisk ?? [])));
    const disks = await this.#find('disks', wanted, diskSchema, 'nextPageToken,items(selfLink,sourceImage)');
    const images = new Map<string | undefined, string | undefined>(disks.map((one) => [one.selfLink, one.sourceImage]));
    for (const details of unread) if (images.has(details.bootDisk)) details.image = images.get(details.bootDisk);
    this.#known = known;
  }

  imageOf({ id }: Member): string | undefined {
    return this.#known.get(id)?.image;
  }

  /** All of a node but its revision. */
  nodeOf(member: Member, manager: Manager): Omit<PoolNode, 'revision'> {
    const { instance } = member;
    const details = this.#known.get(member.id);
    const [name, zone] = [nameOf(instance), partOf(instance, 'zones')];
    return {
      id: nodeIdOf(member),
      name,
      providerId: `gce://${partOf(instance, 'projects')}/${zone}/${name}`,
      address: details?.address,
      zone,
      state: stateOf(member, manager),
      launchedAt: details?.launchedAt,
      protected: false,
      providerHealth: healthOf(member),
    };
  }

  async #find<T>(collection: string, paths: readonly string[], item: z.ZodType<T>, fields: string): Promise<T[]> {
    const lists = [...new Set(paths.map(parentOf))].map((zone) => {
      const filter = filterFor(paths.filter((path) => parentOf(path) === zone).map(nameOf));
      const [path, doing] = [`${zone}/${collection}`, `list the ${collection} in ${zone}`];
      return this.#api.list({ service: 'compute', path, query: { filter, fields }, doing }, itemsOf(item));
    });
    return (await Promise.all(lists)).flat();
  }
}
