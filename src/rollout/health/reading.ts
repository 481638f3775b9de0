import type { ClusterNode, Pod } from '../model/cluster.ts';
import type { Observation } from '../model/observation.ts';
import type { HealthPolicy } from '../model/policy.ts';
import type { PoolNode } from '../model/pool.ts';
import type { NodeHistory, Retry } from '../state/health.ts';
import type { Role } from '../state/roles.ts';
import { settleMsOf } from './pod-trouble.ts';

/** What a retry needs to know of the pod, and whether a drain `moves` it elsewhere at all. */
export type FailedPod = Omit<Retry, 'since' | 'inCheckpoint'> & { readonly moves: boolean };

/** What one look at one node shows. */
export interface Reading {
  readonly kind: 'pass' | 'fail' | 'unknown';
  readonly detail: string;
  /** No waiting and no second node would change it. */
  readonly decisive?: boolean;
  /** No waiting would change it, so a booting node fails without sitting out `bootTimeout`. */
  readonly certain?: boolean;
  /** Set if a pod is why it fails. */
  readonly failedPod?: FailedPod | undefined;
}

/** A node with this step's reading of it, before that is held against its past and against the other nodes. */
export interface NodeReading {
  readonly node: PoolNode;
  readonly kube: ClusterNode | undefined;
  readonly pods: readonly Pod[] | undefined;
  readonly role: Role;
  readonly onTrial: boolean;
  readonly reading: Reading;
  readonly before: NodeHistory | undefined;
}

export const PASS: Reading = { kind: 'pass', detail: 'healthy' };
export const failing = (detail: string): Reading => ({ kind: 'fail', detail });
export const unknown = (detail: string): Reading => ({ kind: 'unknown', detail });

/** Reads the health port of nodes. Silence counts against a node only while we can hear another. */
export function portReader(observation: Observation, health: HealthPolicy): (node: PoolNode) => Reading {
  const hearing = [...observation.probes.values()].some(({ kind }) => kind !== 'silent' && kind !== 'unmeasured');
  return (node) => {
    if (health.via === 'none') return PASS;
    if (health.via === 'provider') {
      if (node.providerHealth === undefined) return unknown("the cloud's probe gives no verdict");
      return node.providerHealth === 'healthy' ? PASS : failing(`the cloud's probe of port ${health.port} fails`);
    }
    const probe = observation.probes.get(node.id) ?? { kind: 'unmeasured', detail: 'not probed' };
    switch (probe.kind) {
      case 'ok':
      case 'ineligible':
        return PASS;
      case 'failing':
      case 'refused':
        return failing(probe.detail);
      case 'silent':
        return hearing ? failing(probe.detail) : unknown(probe.detail);
      case 'unmeasured':
        return unknown(probe.detail);
    }
  };
}

function minorOf(version: string): number {
  const [, major = '', minor = ''] = /^v?(\d+)\.(\d+)/.exec(version) ?? [];
  return Number.parseInt(major, 10) * 1000 + Number.parseInt(minor, 10);
}

/** Kubernetes supports a kubelet that is no newer than the API server, and at most three minor versions older. */
function skewOf(kube: ClusterNode, serverVersion: string): Reading | undefined {
  const ahead = minorOf(kube.kubeletVersion) - minorOf(serverVersion);
  if (!(ahead > 0 || ahead < -3)) return undefined;
  const relation = ahead > 0 ? 'newer than' : 'too old for';
  return {
    ...failing(`kubelet ${kube.kubeletVersion} is ${relation} the API server, ${serverVersion}`),
    decisive: true,
  };
}

/** Pressure comes and goes, and a network or an agent may be late. Any other condition, such as a deadlock, stays. */
const PASSING_FAULT = /Pressure$|^NetworkUnavailable$|^not /;

function faultReading({ faults, readySince }: ClusterNode, { policy, at }: Observation): Reading {
  const settled = readySince !== undefined && at - readySince >= settleMsOf(policy);
  return {
    ...failing(`its Node reports ${faults.join(', ')}`),
    certain: settled && faults.some((fault) => !PASSING_FAULT.test(fault)),
  };
}

/** The port, and with Kubernetes the Node. An old machine may lack a Node; a new one must join. */
export function readingOf(node: PoolNode, port: Reading, observation: Observation, isNew: boolean): Reading {
  if (node.state === 'starting') return failing('the machine is starting');
  if (observation.clusterError !== undefined) return port.kind === 'fail' ? port : unknown(observation.clusterError);
  const { cluster } = observation;
  const kube = cluster?.nodes.get(node.id);
  if (!cluster || !kube) {
    return cluster && isNew && port.kind !== 'fail' ? failing('it has not joined the cluster') : port;
  }
  if (kube.departing) return unknown('its Node is being deleted');
  const skew = isNew ? skewOf(kube, cluster.version) : undefined;
  if (skew) return skew;
  if (port.kind === 'fail') return port;
  if (!kube.ready) return failing('its Node is not Ready');
  return kube.faults.length > 0 ? faultReading(kube, observation) : port;
}
