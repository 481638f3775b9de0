import { defaultPolicy } from '../../../src/rollout/model/policy.ts';

export function specOf(autoScalingGroup, more = {}) {
  const address = { autoScalingGroup, ...more.address };
  return { name: autoScalingGroup, kind: 'aws', mode: 'replace', policy: defaultPolicy, written: [], ...more, address };
}
