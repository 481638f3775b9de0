import { describe } from 'vitest';
import { VirtualClock } from '../../src/simulator/virtual-clock.ts';
import { World } from '../../src/simulator/world.ts';
import { clusterContract } from '../contracts/cluster.ts';

const PATIENCE_S = 120;

async function open({ taints, offers, noSandbox, blind }) {
  const clock = new VirtualClock();
  const forbidden = blind ? ['daemonsets', 'persistentvolumes'] : [];
  const world = new World(clock, { size: 3, kubernetes: { taints, offers, forbidden } });
  const { group, cluster } = world;
  if (noSandbox) for (const machine of group.machines.values()) machine.defect = 'no-sandbox';
  return {
    cluster: await world.site().cluster(),
    machines: [...group.machines.keys()].map((id) => ({ id, providerId: id })),
    namespace: 'shop',
    now: () => clock.now(),
    async eventually(check) {
      for (let second = 0; ; second++) {
        try {
          return await check();
        } catch (error) {
          if (second === PATIENCE_S) throw error;
          await clock.run(clock.sleep(1000));
        }
      }
    },
    befall({ id }, what) {
      const machine = group.machines.get(id);
      if (what === 'dies') machine.mishap = 'dead';
      else if (what === 'cordoned') machine.cordoned = true;
      else cluster.nodes.get(id).faults = [what];
      for (const listener of group.listeners) listener.changed?.(machine);
    },
    deploy: (spec) => cluster.deploy(spec),
    release: (name, ailment) => cluster.release(cluster.workloads.get(name), ailment),
  };
}

describe('the simulator as a Cluster', () => {
  clusterContract(open, {
    unmodelled: [
      'ClusterNode.address',
      'ClusterNode.departing',
      'ClusterView.controlPlane',
      'ClusterView.foreignLabels',
      'ControlPlane.out',
      'ControlPlane.unready',
      'Pod.emptyDir',
    ],
  });
});
