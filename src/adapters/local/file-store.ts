import { randomUUID } from 'node:crypto';
import { type FileHandle, mkdir, open, readdir, rename, rm, rmdir, stat, unlink } from 'node:fs/promises';
import { dirname, join, relative, sep } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Failure } from '../../ports/failure.ts';
import type { Store, Stored } from '../../ports/store.ts';
import { digestOfText } from '../digest.ts';

/*
 * A lock is a folder that holds one file with a name of its own: the writer's new body.
 *
 *   take    rename a prepared folder to the lock's name, which fails while the lock holds a file
 *   commit  rename that file over the object, which also frees the lock
 *   break   delete that file
 *
 * Breaking a lock fences its holder, whose commit then finds nothing to rename. So a lock may be broken at any time,
 * and the patience below decides only how soon a dead writer is passed, never who wins.
 */
const PATIENCE_MS = 1000;
const GIVE_UP_MS = 30_000;
const LEFTOVER_MS = 3_600_000;
/** No key has a `~`. */
const LOCKS = '~locks';

const codeOf = (error: unknown): string => (error instanceof Error && 'code' in error ? String(error.code) : '');

/** Undefined if it fails with one of these codes. */
async function unless<T>(codes: readonly string[], work: Promise<T>): Promise<T | undefined> {
  try {
    return await work;
  } catch (error) {
    if (codes.includes(codeOf(error))) return undefined;
    throw error;
  }
}

async function closing<T>(file: FileHandle, work: (file: FileHandle) => Promise<T>): Promise<T> {
  try {
    return await work(file);
  } finally {
    await file.close();
  }
}

const digest = (text: string): string => digestOfText(text, 24);

/** A rename keeps the inode and the time. They tell two writes of one body apart; the digest shows an edit by hand. */
async function versionOf(file: FileHandle, body: string): Promise<string> {
  const { ino, mtimeNs } = await file.stat({ bigint: true });
  return digest(`${ino} ${mtimeNs} ${body}`);
}

async function readObject(path: string): Promise<Stored | undefined> {
  const file = await unless(['ENOENT'], open(path, 'r'));
  if (!file) return undefined;
  return closing(file, async () => {
    const body = await file.readFile('utf8');
    return { body, version: await versionOf(file, body) };
  });
}

async function take(prepared: string, lock: string, giveUpAt: number): Promise<void> {
  let seen = { holder: '', since: 0 };
  while (performance.now() < giveUpAt) {
    // Windows refuses to rename over any folder, with EPERM.
    if (
      await unless(
        ['ENOTEMPTY', 'EEXIST', 'EPERM'],
        rename(prepared, lock).then(() => true),
      )
    )
      return;
    const [holder] = (await unless(['ENOENT'], readdir(lock))) ?? [];
    if (holder === undefined) await unless(['ENOENT', 'ENOTEMPTY', 'EEXIST'], rmdir(lock));
    else if (holder !== seen.holder) seen = { holder, since: performance.now() };
    else if (performance.now() - seen.since > PATIENCE_MS) await unless(['ENOENT'], unlink(join(lock, holder)));
    await sleep(1 + Math.random() * 10);
  }
  throw new Failure('conflict', `${lock} stayed locked for ${GIVE_UP_MS / 1000} s.`, { wayOut: 'Try again.' });
}

async function clearLeftovers(locks: string): Promise<void> {
  for (const name of await readdir(locks)) {
    const found = name.endsWith('.new') ? await unless(['ENOENT'], stat(join(locks, name))) : undefined;
    if (found && Date.now() - found.mtimeMs > LEFTOVER_MS)
      await rm(join(locks, name), { recursive: true, force: true });
  }
}

/** Objects as plain files under an absolute `file:` URL, safe between the processes of one machine. */
export function fileStore(url: string): Store {
  const root = fileURLToPath(url);
  const locks = join(root, LOCKS);

  function pathOf(key: string): string {
    if (key.split('/').every((part) => /^[\w.-]+$/.test(part) && !/^\.\.?$/.test(part))) return join(root, key);
    throw new Failure('invalid', `${JSON.stringify(key)} is not a key of a store.`);
  }

  async function guarded<T>(key: string, work: () => Promise<T>): Promise<T> {
    try {
      return await work();
    } catch (cause) {
      if (!(cause instanceof Error) || !codeOf(cause)) throw cause;
      const denied = ['EACCES', 'EPERM', 'EROFS'].includes(codeOf(cause));
      const misplaced = ['ENOTDIR', 'EISDIR', 'EEXIST', 'ENAMETOOLONG'].includes(codeOf(cause));
      const kind = denied ? 'denied' : misplaced ? 'invalid' : 'unanswered';
      const wayOut = `Make ${root} a folder that you may write to, on a disk with room, or set another state.`;
      throw new Failure(kind, `Cannot use ${key} in ${url}: ${cause.message}`, { wayOut, cause });
    }
  }

  /** Runs `work` while the lock holds `body` at `staged`. */
  async function locked<T>(
    key: string,
    body: string,
    giveUpAt: number,
    work: (staged: string, version: string) => Promise<T>,
  ): Promise<T> {
    const token = randomUUID();
    const prepared = join(locks, `${token}.new`);
    const lock = join(locks, digest(key.toLowerCase()));
    await mkdir(prepared, { recursive: true, mode: 0o700 });
    try {
      const version = await closing(await open(join(prepared, token), 'wx', 0o600), async (file) => {
        await file.writeFile(body);
        await file.sync();
        return versionOf(file, body);
      });
      await take(prepared, lock, giveUpAt);
      return await work(join(lock, token), version);
    } finally {
      await rm(prepared, { recursive: true, force: true });
      await rm(join(lock, token), { force: true });
      await unless(['ENOENT', 'ENOTEMPTY', 'EEXIST'], rmdir(lock));
    }
  }

  async function write(key: string, body: string, expected: string | undefined): Promise<string | undefined> {
    const path = pathOf(key);
    const giveUpAt = performance.now() + GIVE_UP_MS;
    for (;;) {
      const outcome = await locked(key, body, giveUpAt, async (staged, version) => {
        if ((await readObject(path))?.version !== expected) return 'lost';
        await mkdir(dirname(path), { recursive: true, mode: 0o700 });
        return (
          (await unless(
            ['ENOENT'],
            rename(staged, path).then(() => ({ version })),
          )) ?? 'fenced'
        );
      });
      if (outcome === 'lost') return undefined;
      if (outcome === 'fenced') continue;
      // The rename must outlast a power cut before anyone acts on it. Windows cannot sync a folder.
      const syncFolder = open(dirname(path), 'r').then((folder) => closing(folder, () => folder.sync()));
      await unless(['EPERM', 'EISDIR', 'EINVAL'], syncFolder);
      if (expected === undefined) await clearLeftovers(locks);
      return outcome.version;
    }
  }

  async function keysUnder(folder: string): Promise<string[]> {
    const keys: string[] = [];
    for (const entry of (await unless(['ENOENT', 'ENOTDIR'], readdir(folder, { withFileTypes: true }))) ?? []) {
      const path = join(folder, entry.name);
      if (!/^[\w.-]+$/.test(entry.name)) continue;
      keys.push(...(entry.isDirectory() ? await keysUnder(path) : [relative(root, path).split(sep).join('/')]));
    }
    return keys;
  }

  return {
    url,
    read: (key) => guarded(key, () => readObject(pathOf(key))),
    write: (key, body, expected) => guarded(key, () => write(key, body, expected)),
    list: (prefix) =>
      guarded(prefix, async () => {
        const folder = prefix.includes('/') ? pathOf(prefix.slice(0, prefix.lastIndexOf('/'))) : root;
        return (await keysUnder(folder)).filter((key) => key.startsWith(prefix)).sort();
      }),
    remove: (key) =>
      guarded(key, async () => {
        const path = pathOf(key);
        await locked(key, '', performance.now() + GIVE_UP_MS, () => rm(path, { force: true }));
      }),
  };
}
