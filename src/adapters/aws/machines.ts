import type { Instance } from '@aws-sdk/client-auto-scaling';
import type { Filter } from '@aws-sdk/client-ec2';
import type { Account } from './account.ts';
import { allPages, chunks } from './paging.ts';

/** What only EC2 knows about an instance. */
export interface Machine {
  readonly name: string | undefined;
  readonly address: string | undefined;
  readonly image: string | undefined;
  readonly launchedAt: number | undefined;
  readonly templateVersion: string | undefined;
  /** Stopped or terminated, as by Spot. Its group goes on listing it as in service until its next health check. */
  readonly ended: boolean;
}

const IDS_A_FILTER = 200;
const PAGE = 1000;

/**
 * The EC2 side of one group. These answers are by far the largest and hardly ever change, so an instance is asked
 * about again only when its lifecycle state or its template version has changed: a warm one starts anew, and a
 * replaced root volume gives it another image, perhaps between two reads.
 */
export class Machines {
  readonly #account: Account;
  readonly #group: string;
  #known = new Map<string, Machine & { state: string | undefined }>();

  constructor(account: Account, group: string) {
    this.#account = account;
    this.#group = group;
  }

  /** `doubted` are asked about in any case. */
  async of(instances: readonly Instance[], doubted: readonly string[] = []): Promise<ReadonlyMap<string, Machine>> {
    const states = new Map(
      instances.map(({ InstanceId = '', LifecycleState, LaunchTemplate }) => [
        InstanceId,
        `${LifecycleState} ${LaunchTemplate?.LaunchTemplateId} ${LaunchTemplate?.Version}`,
      ]),
    );
    const known = new Map(
      [...this.#known].filter(
        ([id, { ended }]) =>
          states.has(id) && !doubted.includes(id) && (!ended || !states.get(id)?.startsWith('InService')),
      ),
    );
    const wanted = (): string[] =>
      [...states.keys()].filter((id) => {
        const machine = known.get(id);
        if (machine && states.get(id)?.startsWith('Terminat')) return false;
        return !machine?.address || machine.state !== states.get(id);
      });
    // By filter, since an ID that EC2 does not know yet would fail a call by `InstanceIds`.
    const learn = async (filter: Filter): Promise<void> => {
      for (const [id, machine] of await this.#describe(filter)) {
        if (states.has(id)) known.set(id, { ...machine, state: states.get(id) });
      }
    };
    if (wanted().length > PAGE) await learn({ Name: 'tag:aws:autoscaling:groupName', Values: [this.#group] });
    await Promise.all(chunks(wanted(), IDS_A_FILTER).map((Values) => learn({ Name: 'instance-id', Values })));
    this.#known = known;
    return known;
  }

  #describe(filter: Filter): Promise<[string, Machine][]> {
    return allPages(
      (NextToken) =>
        this.#account.ec2.call('DescribeInstances', `Auto Scaling group ${this.#group}`, (ec2, sdk) =>
          ec2.send(new sdk.DescribeInstancesCommand({ Filters: [filter], MaxResults: PAGE, NextToken })),
        ),
      (page) =>
        page.Reservations?.flatMap(({ Instances = [] }) => Instances).map((instance): [string, Machine] => [
          instance.InstanceId ?? '',
          {
            name: instance.PrivateDnsName || undefined,
            address: instance.PrivateIpAddress || instance.Ipv6Address || undefined,
            image: instance.ImageId,
            ended: /^(shutting-down|terminated|stopping|stopped)$/.test(instance.State?.Name ?? ''),
            launchedAt: instance.LaunchTime?.getTime(),
            templateVersion: instance.Tags?.find(({ Key }) => Key === 'aws:ec2launchtemplate:version')?.Value,
          },
        ]),
    );
  }
}
