import * as z from 'zod';
import type { Api } from './api.ts';
import { partOf } from './paths.ts';
import type { Properties } from './properties.ts';

const accountsSchema = z.array(z.object({ email: z.string() })).default([]);

/** The addresses of the accounts that a group's machines run as. A template may write `default` for the project's own. */
export function serviceAccountsOf(api: Api, group: string, properties: Properties): Promise<string[]> {
  const path = `projects/${partOf(group, 'projects')}`;
  const call = { service: 'compute', path, doing: `read ${path}` } as const;
  const spelledOut = async ({ email }: { email: string }): Promise<string> =>
    email === 'default'
      ? (await api.read(call, z.object({ defaultServiceAccount: z.string() }))).defaultServiceAccount
      : email;
  return Promise.all(accountsSchema.parse(properties.serviceAccounts).map(spelledOut));
}
