import type { Nodegroup, NodegroupUpdateConfig, Update, UpdateNodegroupVersionRequest } from '@aws-sdk/client-eks';
import pMap from 'p-map';
import { asPoolGone, Failure } from '../../../ports/failure.ts';
import type { Attempt } from '../../../ports/pool.ts';
import { digest } from '../../digest.ts';
import type { Account } from '../account.ts';
import type { NodeGroupAddress } from '../addresses.ts';
import { allPages } from '../paging.ts';

export const createdAt = (update: Update): number => update.createdAt?.getTime() ?? 0;

/** The calls to EKS about one node group. */
export class NodeGroupApi {
  readonly subject: string;
  readonly #eks: Account['eks'];
  readonly #names: { clusterName: string; nodegroupName: string };
  /** An update that has ended never changes. */
  readonly #ended = new Map<string, Update>();

  constructor(account: Account, { cluster, nodeGroup }: NodeGroupAddress) {
    this.subject = `EKS node group ${cluster}/${nodeGroup}`;
    this.#eks = account.eks;
    this.#names = { clusterName: cluster, nodegroupName: nodeGroup };
  }

  async describe(): Promise<Nodegroup> {
    const { nodegroup } = await this.#eks
      .call('DescribeNodegroup', this.subject, (eks, sdk) => eks.send(new sdk.DescribeNodegroupCommand(this.#names)))
      .catch(asPoolGone);
    if (nodegroup) return nodegroup;
    throw new Failure('unanswered', `${this.subject}: EKS described nothing`, { wayOut: 'Try again.' });
  }

  /** Oldest first. EKS lists only their IDs, and promises no order. */
  async updates(): Promise<Update[]> {
    const names = { name: this.#names.clusterName, nodegroupName: this.#names.nodegroupName };
    const ids = await allPages(
      (nextToken) =>
        this.#eks.call('ListUpdates', this.subject, async (eks, sdk) => {
          const page = await eks.send(new sdk.ListUpdatesCommand({ ...names, nextToken }));
          return { ...page, NextToken: page.nextToken };
        }),
      (page) => page.updateIds,
    ).catch(asPoolGone);
    const read = async (updateId: string): Promise<Update[]> => {
      const ended = this.#ended.get(updateId);
      if (ended) return [ended];
      const { update } = await this.#eks.call('DescribeUpdate', this.subject, (eks, sdk) =>
        eks.send(new sdk.DescribeUpdateCommand({ ...names, updateId })),
      );
      if (update && update.status !== 'InProgress') this.#ended.set(updateId, update);
      return update ? [update] : [];
    };
    const updates = await pMap(ids, read, { concurrency: 4 });
    return updates.flat().sort((a, b) => createdAt(a) - createdAt(b));
  }

  async configure(updateConfig: NodegroupUpdateConfig, attempt: Attempt): Promise<void> {
    const request = { ...this.#addressed(attempt), updateConfig };
    await this.#eks.once('UpdateNodegroupConfig', this.subject, (eks, sdk) =>
      eks.send(new sdk.UpdateNodegroupConfigCommand(request), { abortSignal: attempt.signal }),
    );
  }

  async update(change: Partial<UpdateNodegroupVersionRequest>, attempt: Attempt): Promise<void> {
    const request = { ...change, ...this.#addressed(attempt) };
    await this.#eks.once('UpdateNodegroupVersion', this.subject, (eks, sdk) =>
      eks.send(new sdk.UpdateNodegroupVersionCommand(request), { abortSignal: attempt.signal }),
    );
  }

  #addressed({ id }: Attempt) {
    return { ...this.#names, clientRequestToken: digest([this.subject, id], 64) };
  }
}
