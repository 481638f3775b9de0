import type { Instance } from '@aws-sdk/client-auto-scaling';
import type { NodeState, PoolNode, Revision } from '../../rollout/model/pool.ts';
import type { Birth } from './lineage.ts';
import type { Machine } from './machines.ts';

/** One instance of a group: what Auto Scaling says of it, what EC2 says, and what it was launched from. */
export interface Member {
  readonly instance: Instance;
  /** Absent for the first seconds, while EC2 does not know the instance. */
  readonly machine: Machine | undefined;
  readonly birth: Birth;
}

function stateOf(lifecycle: string): NodeState {
  if (/Terminat|Detach/.test(lifecycle)) return 'leaving';
  if (lifecycle.startsWith('Warmed:')) return 'spare';
  if (lifecycle.endsWith('Standby')) return 'standby';
  return lifecycle === 'InService' ? 'running' : 'starting';
}

export function birthOf(instance: Instance, machine: Machine | undefined): Birth {
  const template = instance.LaunchTemplate;
  const version = [template?.Version, machine?.templateVersion].map(Number).find((number) => number > 0);
  const origin = template ? version && template.LaunchTemplateId : instance.LaunchConfigurationName;
  return {
    origin: origin || undefined,
    name: template?.LaunchTemplateName ?? (origin || ''),
    version: template && version,
    image: machine?.image ?? instance.ImageId,
    instanceType: instance.InstanceType,
  };
}

export function nodeOf(
  { instance, machine, birth }: Member,
  revision: Revision | undefined,
  target: Revision,
): PoolNode {
  const { InstanceId: id = '', AvailabilityZone: zone = '', LifecycleState = '' } = instance;
  const state = LifecycleState === 'InService' && machine?.ended ? 'leaving' : stateOf(LifecycleState);
  // Until EC2 knows an instance its origin may be unreadable. Calling it old would have it replaced at birth.
  const newborn = !machine && state === 'starting' && !birth.origin;
  return {
    id,
    name: machine?.name ?? id,
    providerId: `aws:///${zone}/${id}`,
    address: machine?.address,
    zone,
    revision: newborn || !revision ? target.id : revision.id,
    state: state === 'running' && !machine ? 'starting' : state,
    launchedAt: machine?.launchedAt,
    protected: instance.ProtectedFromScaleIn ?? false,
  };
}
