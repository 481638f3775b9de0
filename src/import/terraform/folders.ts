import { readFileSync, realpathSync, statSync } from 'node:fs';
import { isAbsolute, relative, sep } from 'node:path';
import { MIB } from '../../config/text-file.ts';
import { Unknown } from '../value.ts';

export function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way !== '..' && !way.startsWith(`..${sep}`) && !isAbsolute(way);
}

/** With every link followed. Undefined if nothing is there. */
export function realPathOf(path: string): string | undefined {
  try {
    return realpathSync(path);
  } catch {
    return undefined;
  }
}

/** Where import may read: the folder that it was given, and those that the files name as modules. */
export class Folders {
  readonly #named = new Set<string>();

  add(folder: string): void {
    this.#named.add(folder).add(realPathOf(folder) ?? folder);
  }

  #holds(path: string): boolean {
    return [...this.#named].some((folder) => isWithin(folder, path));
  }

  /** Why this file is not to be read, if it is not. */
  objectionTo(path: string): string | undefined {
    const real = realPathOf(path);
    if (!this.#holds(path) || !this.#holds(real ?? path)) return 'it lies outside the folders of the modules';
    return real && !statSync(real).isFile() ? 'it is no plain file' : undefined;
  }

  /** For Terraform's `file()`. Undefined if there is no such file. */
  read(path: string): string | Unknown | undefined {
    const objection = this.objectionTo(path);
    if (objection) return new Unknown(`a file that was not read: ${objection}`);
    if (!realPathOf(path)) return undefined;
    try {
      if (statSync(path).size <= MIB) return readFileSync(path, 'utf8').normalize();
    } catch {
      return new Unknown('a file that cannot be read');
    }
    return new Unknown('a file of over 1 MiB');
  }
}
