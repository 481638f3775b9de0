import type { NodeGroupAddress, Place } from './addresses.ts';
import type { Catalog } from './catalog.ts';
import { NodeGroupApi } from './eks/api.ts';
import { unlessMissing } from './failures.ts';

/** A function in a private subnet may have no way to STS, so that is asked only where the pool's own ARN cannot tell. */
export async function locationOf(
  catalog: Catalog,
  address: NodeGroupAddress | (Place & { autoScalingGroup: string }),
): Promise<string> {
  const subject =
    'nodeGroup' in address
      ? `EKS node group ${address.cluster}/${address.nodeGroup}`
      : `Auto Scaling group ${address.autoScalingGroup}`;
  const arn =
    'nodeGroup' in address
      ? (await new NodeGroupApi(catalog.account, address).describe().catch(unlessMissing))?.nodegroupArn
      : (await catalog.outline(address.autoScalingGroup).catch(unlessMissing))?.AutoScalingGroupARN;
  const [region, account] = arn
    ? arn.split(':').slice(3)
    : await catalog.account.sts.call('GetCallerIdentity', subject, async (sts, sdk) => [
        await sts.config.region(),
        (await sts.send(new sdk.GetCallerIdentityCommand({}))).Account,
      ]);
  return `${subject} of account ${account} in ${region}`;
}
