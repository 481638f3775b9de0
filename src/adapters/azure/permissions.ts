import pMap from 'p-map';
import * as z from 'zod';
import { unless } from '../../ports/failure.ts';
import type { Arm } from './arm.ts';
import { type Link, linksOf } from './links.ts';
import type { SetResource } from './set-resource.ts';

const patterns = z.array(z.string()).default([]);
const permissionSchema = z.object({ actions: patterns, notActions: patterns });

function matches(pattern: string, action: string): boolean {
  const parts = pattern.split('*').map((part) => part.replace(/\W/g, '\\$&'));
  return new RegExp(`^${parts.join('.*')}$`, 'i').test(action);
}

/** Those of `actions` that no role of ours allows on a resource. Locks, policies and deny assignments do not show. */
export async function lackedOn(arm: Arm, id: string, actions: readonly string[]): Promise<string[] | undefined> {
  const call = { subject: id, action: 'Microsoft.Authorization/permissions/read' };
  const path = `${id}/providers/Microsoft.Authorization/permissions?api-version=2022-04-01`;
  const roles = await arm.list(call, path, permissionSchema).catch(unless('denied', 'missing', 'invalid'));
  const isAllowed = (action: string) =>
    roles?.some(
      (role) =>
        role.actions.some((one) => matches(one, action)) && !role.notActions.some((one) => matches(one, action)),
    );
  return roles && actions.filter((action) => !isAllowed(action));
}

/** The same for a scale set, and for each resource that it refers to. */
export async function lackedForSet(
  arm: Arm,
  set: SetResource,
  actions: readonly string[],
  more: readonly Link[] = [],
): Promise<string[] | undefined> {
  const own = await lackedOn(arm, set.id, actions);
  if (!own) return undefined;
  // Whoever has no role on a resource may not even ask.
  const lacking = async ({ id, action }: Link): Promise<string[]> =>
    ((await lackedOn(arm, id, [action])) ?? [action]).map((name) => `${name} on ${id}`);
  return [...own, ...(await pMap([...more, ...linksOf(set)], lacking, { concurrency: 4 })).flat()];
}
