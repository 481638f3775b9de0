export { openApi } from './api.ts';
export { kubernetesCluster } from './cluster.ts';
export { locationOf, nodePoolsOf } from './karpenter/cluster-of.ts';
export { KarpenterPool } from './karpenter/pool.ts';
export { ownedByMachinePool } from './machine-pool.ts';
export { proxyProbe } from './proxy-probe.ts';
