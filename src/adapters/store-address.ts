import { Failure } from '../ports/failure.ts';

export interface StoreAddress {
  /** Without a slash at its end. */
  readonly url: string;
  /** What the groups of `root` matched, such as the bucket. */
  readonly names: readonly string[];
  /** Empty, or ending in a slash. */
  readonly prefix: string;
}

/** `root` matches an object store's URL up to its prefix. `form` shows it to a person, such as `gs://BUCKET`. */
export function storeAddress(url: string, root: RegExp, what: string, form: string): StoreAddress {
  const [matched, ...names] = new RegExp(`^${root.source}(?=/|$)`).exec(url) ?? [];
  if (!matched) throw new Failure('invalid', `${url} names no ${what}`, { wayOut: `Write it as ${form}/PREFIX.` });
  const prefix = url.slice(matched.length).replace(/\/*$/, '/').replace(/^\/+/, '');
  return { url: url.replace(/\/+$/, ''), names, prefix };
}
