import * as z from 'zod';
import { Failure, PoolGone } from '../ports/failure.ts';
import type { PoolReader } from '../ports/pool.ts';
import type { Json } from '../rollout/model/json.ts';
import type { PoolHead, PoolNode, PoolView, Revision, Traits } from '../rollout/model/pool.ts';
import type { Question } from '../rollout/model/question.ts';
import type { Gateway } from './calls.ts';
import type { Group } from './group.ts';
import { portOf, type SimImage } from './machine.ts';

export const REBALANCING = 'rebalancing';

/** As an Auto Scaling group: it replaces in one call, protects nodes, and takes any number of writes. */
export const SCALING_GROUP: Traits = {
  replaces: true,
  protection: 'available',
  rebalances: true,
  repairs: false,
  removeAtOnce: 1,
  nodeLimit: 10_000,
  readEveryMs: 1000,
  writeEveryMs: 0,
  lagMs: 2000,
};

/** As a scale set: deleting always lowers the size, nothing is protected, and calls are rationed. */
export const SCALE_SET: Traits = {
  ...SCALING_GROUP,
  replaces: false,
  protection: 'none',
  rebalances: false,
  removeAtOnce: 1000,
  readEveryMs: 5000,
  writeEveryMs: 15_000,
  lagMs: 5000,
};

const versionSchema = z.union([z.int(), z.literal('latest')]);

export function versionOf(definition: Json): Group['definition'] {
  return versionSchema.parse(definition);
}

export function revisionOf(group: Group, image: SimImage): Revision {
  const version = group.versions.findIndex(({ name }) => name === image.name) + 1;
  return {
    id: image.name,
    label: `image ${image.name}`,
    image: image.name,
    facts: { image: image.name, ...(image.size && { size: image.size }) },
    source: version,
  };
}

export function headOf(group: Group): PoolHead {
  return { target: revisionOf(group, group.image()), definition: group.definition };
}

export function viewOf(group: Group, traits: Traits): PoolView {
  const machines = [...group.machines.values()];
  const rebalancing = { key: REBALANCING, value: group.rebalancing ? 'on' : 'off', needed: 'off' };
  const { target, definition } = headOf(group);
  return {
    target,
    definition,
    desired: group.desired,
    minimum: group.minimum,
    maximum: group.maximum,
    zones: group.zones,
    nodes: machines.map((machine) => ({
      id: machine.id,
      name: machine.id,
      providerId: machine.id,
      address: machine.id,
      zone: machine.zone,
      revision: machine.image.name,
      state: machine.state,
      launchedAt: machine.launchedAt - (machine.warmedMs ?? 0),
      protected: machine.protected,
      providerHealth: portOf(machine) === 'ok' ? 'healthy' : 'unhealthy',
      healthyIn: group.healthyIn(machine),
    })),
    revisions: [...new Set(machines.map(({ image }) => image))].map((image) => revisionOf(group, image)),
    traits,
    settings: traits.rebalances ? [rebalancing] : [],
    launchErrors: group.launchError ? [group.launchError] : [],
    operations: [],
  };
}

/**
 * Two facts cost a real cloud extra calls, so a view has them only when the question asks: the nodes' health in their
 * balancers, and whether Spot has taken one of the `doubted` nodes that the group still lists as running.
 */
export function answerTo({ balancers, doubted }: Question, view: PoolView, group: Group): PoolView {
  const answer = (node: PoolNode): PoolNode => {
    const machine = group.machines.get(node.id);
    const isTaken = doubted?.includes(node.id) && (!machine || machine.reclaimed || machine.state === 'leaving');
    if (!isTaken && (balancers || !node.healthyIn)) return node;
    return { ...node, state: isTaken ? 'leaving' : node.state, healthyIn: balancers ? node.healthyIn : undefined };
  };
  return { ...view, nodes: view.nodes.map(answer) };
}

export type Viewer = (question: Question) => PoolView;

export function groupReader(group: Group, view: Viewer, gateway: Gateway): PoolReader {
  const read = <T>(verb: string, perform: () => T): Promise<T> =>
    gateway({ port: 'pool', verb, writes: false }, () => {
      if (group.deleted) throw new PoolGone('The group does not exist.', undefined);
      return perform();
    });
  return {
    head: () => read('head', () => headOf(group)),
    observe: (question) => read('observe', () => view(question)),
    resolve: (definition) => read('resolve', () => revisionOf(group, group.image(versionOf(definition)))),
    find: (reference) =>
      read('find', () => {
        const image = group.versions.find(({ name }, index) => name === reference || String(index + 1) === reference);
        if (image) return revisionOf(group, image);
        throw new Failure('missing', `There is no version ${reference}.`, { wayOut: 'Name a version or an image.' });
      }),
    obstacle: ({ id }) =>
      read('obstacle', () =>
        group.versions.some(({ name, deleted }) => name === id && deleted) ? `image ${id} was deleted` : undefined,
      ),
  };
}
