import { Failure } from '../ports/failure.ts';
import type { Attempt, NodePool } from '../ports/pool.ts';
import type { PoolNode } from '../rollout/model/pool.ts';
import type { Gateway } from './calls.ts';
import type { Group } from './group.ts';
import { groupReader, type Viewer, versionOf } from './group-view.ts';
import type { Machine } from './machine.ts';

/** The simulated group behind the port of a pool whose nodes we replace. */
export function groupPort(group: Group, view: Viewer, gateway: Gateway): NodePool {
  const write = (
    verb: string,
    { signal }: Attempt,
    perform: () => void,
    nodes: readonly PoolNode[] = [],
    sizeChange = 0,
  ): Promise<undefined> =>
    gateway({ port: 'pool', verb, writes: true, subjects: nodes.map(({ id }) => id), sizeChange }, () => {
      if (signal.aborted) throw new Failure('unanswered', `The time to ${verb} ran out.`);
      if (group.deleted) throw new Failure('missing', 'The group does not exist.');
      perform();
      group.reconcile();
      return undefined;
    });
  const checkSize = (desired: number): void => {
    if (desired >= group.minimum && desired <= group.maximum) return;
    throw new Failure('conflict', `A size of ${desired} is not between ${group.minimum} and ${group.maximum}.`);
  };
  const present = (nodes: readonly PoolNode[]): Machine[] =>
    nodes.map(({ id }) => {
      const machine = group.machines.get(id);
      if (!machine || machine.state === 'leaving') throw new Failure('missing', `There is no machine ${id}.`);
      return machine;
    });

  return {
    kind: 'nodes',
    ...groupReader(group, view, gateway),
    resize: ({ from, to }, attempt) =>
      write(
        'resize',
        attempt,
        () => {
          if (group.desired !== from) throw new Failure('conflict', `The size is ${group.desired}, not ${from}.`);
          checkSize(to);
          if (to > from && to > group.sizeQuota)
            throw new Failure('capacity', `The quota allows a size of ${group.sizeQuota}.`);
          group.desired = to;
        },
        [],
        to - from,
      ),
    replace: (nodes, attempt) => write('replace', attempt, () => group.remove(present(nodes), 'deleted', false), nodes),
    retire: (nodes, attempt) =>
      write(
        'retire',
        attempt,
        () => {
          const machines = present(nodes);
          checkSize(group.desired - nodes.length);
          group.remove(machines, 'deleted', true);
        },
        nodes,
        -nodes.length,
      ),
    protect: (nodes, on, attempt) =>
      write(
        on ? 'protect' : 'unprotect',
        attempt,
        () => {
          for (const machine of nodes.map(({ id }) => group.machines.get(id))) {
            if (machine && machine.state !== 'starting') machine.protected = on;
          }
        },
        nodes,
      ),
    setMaximum: (maximum, attempt) =>
      write('setMaximum', attempt, () => {
        group.maximum = Math.max(maximum, group.desired);
      }),
    adjust: (_key, value, attempt) =>
      write('adjust', attempt, () => {
        group.rebalancing = value === 'on';
      }),
    pin: ({ source }, attempt) =>
      write('pin', attempt, () => {
        group.definition = versionOf(source);
      }),
    namesExactly: async (definition, { source }) => definition === source,
    point: (definition, attempt) =>
      write('point', attempt, () => {
        group.definition = versionOf(definition);
      }),
  };
}
