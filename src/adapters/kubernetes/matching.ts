import { isIP } from 'node:net';
import type { Machine } from '../../ports/cluster.ts';
import type { NodeObject } from './objects.ts';

const EC2_ID = /^(?:aws:\/\/.*\/)?(i-[0-9a-f]+)$/;

/** One spelling for `aws:///ZONE/i-…`, `aws:////i-…` and the bare ID, and for Azure's IDs in any case. */
function normal(providerId: string): string {
  const id = providerId.toLowerCase();
  return EC2_ID.exec(id)?.[1] ?? id.replace(/^(\w+):\/+/, '$1://');
}

const shortName = (name: string): string => (isIP(name) ? name : (name.toLowerCase().split('.')[0] ?? name));

/**
 * Names and addresses are used again, and so are Google's and Azure's provider IDs, which are made of names. A Node
 * speaks for a machine only if it was made, or heard from, since the machine was launched. Its times are whole seconds.
 */
function isOfLifetime(node: NodeObject, { launchedAt = 0 }: Machine): boolean {
  const heartbeat = node.status.conditions.find(({ type }) => type === 'Ready')?.lastHeartbeatTime;
  return Math.max(node.metadata.creationTimestamp ?? 0, heartbeat ?? 0) >= Math.floor(launchedAt / 1000) * 1000;
}

function isNamedFor(node: NodeObject, { id, name, address }: Machine): boolean {
  const hosts = node.status.addresses.filter(({ type }) => type === 'Hostname' || type === 'InternalDNS');
  const names = [node.metadata.name, ...hosts.map((host) => host.address)].map(shortName);
  return name !== undefined && [name, id, address].some((own) => own && names.includes(shortName(own)));
}

/** What a kubelet calls its Node unless it is told otherwise: the host's name, in full or not, or on AWS the instance's ID. */
export function likelyNames({ name, id }: Machine): string[] {
  const names = name === undefined ? [] : [name.toLowerCase(), shortName(name), ...(EC2_ID.test(id) ? [id] : [])];
  return [...new Set(names)].filter((one) => /^[a-z0-9][a-z0-9.-]*$/.test(one));
}

function index<T>(items: readonly T[], keysOf: (item: T) => readonly string[]): Map<string, T[]> {
  const found = new Map<string, T[]>();
  for (const item of items) {
    for (const key of new Set(keysOf(item))) found.set(key, [...(found.get(key) ?? []), item]);
  }
  return found;
}

/** The Node of each machine that has one, by the machine's id. */
export function matchNodes(machines: readonly Machine[], nodes: readonly NodeObject[]): Map<string, NodeObject> {
  const byProviderId = index(nodes, ({ spec }) => (spec.providerID ? [normal(spec.providerID)] : []));
  const byAddress = index(nodes, ({ spec, status }) => (spec.providerID ? [] : status.addresses.map((a) => a.address)));

  function nodeOf(machine: Machine): NodeObject | undefined {
    const id = normal(machine.providerId);
    const [newest] = (byProviderId.get(id) ?? [])
      .filter((node) => EC2_ID.test(id) || isOfLifetime(node, machine))
      .sort((a, b) => (b.metadata.creationTimestamp ?? 0) - (a.metadata.creationTimestamp ?? 0));
    if (newest) return newest;
    const named = (byAddress.get(machine.address ?? '') ?? []).filter(
      (node) => isNamedFor(node, machine) && isOfLifetime(node, machine),
    );
    return named.length === 1 ? named[0] : undefined;
  }

  const claims = machines.flatMap((machine) => {
    const node = nodeOf(machine);
    return node ? [{ machine, node }] : [];
  });
  const matched = new Map<string, NodeObject>();
  for (const rivals of index(claims, ({ node }) => [node.metadata.uid]).values()) {
    // A machine on its way out and its successor can share a name. The Node has been heard from since both launches,
    // so it goes to the later machine. With equal launch times, neither gets it.
    const [last, before] = rivals.sort((a, b) => (b.machine.launchedAt ?? 0) - (a.machine.launchedAt ?? 0));
    if (last && (!before || before.machine.launchedAt !== last.machine.launchedAt))
      matched.set(last.machine.id, last.node);
  }
  return matched;
}
