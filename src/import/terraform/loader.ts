import { readdir } from 'node:fs/promises';
import { basename, isAbsolute, join, relative, resolve } from 'node:path';
import { Failure } from '../../ports/failure.ts';
import { type Budget, OverBudget } from '../budget.ts';
import { parseJsonDocuments, readImported } from '../files.ts';
import { type Fields, fieldsOf, textOf, Unknown } from '../value.ts';
import { type Declarations, declarationsOf, type SourceFile } from './declarations.ts';
import type { Downloads } from './downloads.ts';
import { Folders, realPathOf } from './folders.ts';
import { parseHcl, Templates } from './syntax.ts';
import { typeTemplateOf } from './types.ts';

export const isSource = (name: string): boolean => /^[^.#].*\.(tf|tofu)(\.json)?$/.test(name);
export const isOverride = (name: string): boolean => /(^|_)override\.(tf|tofu)(\.json)?$/.test(name);

/** `main.tofu` stands in for `main.tf`, and `main.tofu.json` for `main.tf.json`. */
export function sourcesAmong(names: readonly string[]): string[] {
  const isShadowed = (name: string): boolean =>
    /\.tf(\.json)?$/.test(name) && names.includes(name.replace(/\.tf(\.json)?$/, '.tofu$1'));
  return names.filter((name) => isSource(name) && !isShadowed(name)).sort();
}

export interface Module extends Declarations {
  readonly folder: string;
  /** Downloaded, so that nobody can edit it here. */
  readonly isRemote: boolean;
  /** By the name of the call: the module, or why it was not read. */
  readonly children: ReadonlyMap<string, Module | string>;
}

const STEPS_IN_A_CALL = 200;
const STEPS_IN_A_FILE = 1000;

/** Reads a root module and all that it calls. A file that cannot be read costs a line in `unread`. */
export class Loader {
  readonly root: string;
  readonly budget: Budget;
  readonly templates: Templates;
  readonly folders = new Folders();
  /** By the file's path from the root. */
  readonly unread = new Map<string, string>();
  /** By their text: `terraform init` makes a copy of a module for each call of it. */
  readonly #parsed = new Map<string, Fields>();
  readonly #declared = new Map<string, Declarations | undefined>();

  constructor(root: string, budget: Budget) {
    this.root = root;
    this.budget = budget;
    this.templates = new Templates(budget);
    this.folders.add(root);
  }

  /** A file in either of Terraform's forms. */
  async parse(text: string, path: string): Promise<Fields> {
    this.budget.spend(STEPS_IN_A_FILE);
    this.budget.spendOnText(text.length);
    if (/^\s*\{/.test(text) || /\.json$/i.test(path)) return fieldsOf(parseJsonDocuments(text, path)[0]);
    const contents = this.#parsed.get(text) ?? (await parseHcl(text, path, this.budget));
    this.#parsed.set(text, contents);
    return contents;
  }

  /** A file that we came upon, and that nobody named. */
  async read(path: string): Promise<Fields | Unknown> {
    const name = relative(this.root, path);
    try {
      const objection = this.folders.objectionTo(path);
      if (objection) throw new Failure('invalid', `${path}: ${objection}.`);
      return await this.parse(await readImported(path), path);
    } catch (error) {
      if (!(error instanceof Failure) || error instanceof OverBudget) throw error;
      this.unread.set(name, error.message.replace(`${path}: `, '').replace(path, name));
      return new Unknown(`${name}, which was not read`);
    }
  }

  async sourceFiles(folder: string, names: readonly string[]): Promise<SourceFile[]> {
    const files: SourceFile[] = [];
    for (const name of names)
      files.push({ isOverride: isOverride(name), contents: await this.read(join(folder, name)) });
    return files;
  }

  async declare(files: readonly SourceFile[]): Promise<Declarations> {
    const declared = declarationsOf(files);
    const { variables, locals, resources, calls, outputs, providers } = declared;
    await this.templates.learn([
      [...variables.values()].map((variable) => [variable.default ?? null, typeTemplateOf(variable.type)]),
      [...outputs.values()].map(({ value = null }) => value),
      ...[locals, resources, calls, providers].map((blocks) => [...blocks.values()]),
    ]);
    return declared;
  }

  async #declarationsIn(folder: string): Promise<Declarations | undefined> {
    if (!this.#declared.has(folder)) {
      const names = sourcesAmong(await readdir(folder).catch(() => []));
      if (names.length > 0) this.folders.add(folder);
      this.#declared.set(
        folder,
        names.length > 0 ? await this.declare(await this.sourceFiles(folder, names)) : undefined,
      );
    }
    return this.#declared.get(folder);
  }

  /** `callers` are the real paths of the modules that led here, and `keys` the names of their calls. */
  async withChildren(
    parent: Omit<Module, 'children'>,
    downloads: Downloads,
    keys: readonly string[] = [],
    callers: readonly string[] = [realPathOf(parent.folder) ?? parent.folder],
  ): Promise<Module> {
    const childOf = async (name: string, call: Fields): Promise<Module | string> => {
      this.budget.spend(STEPS_IN_A_CALL);
      const source = textOf(call.source).replaceAll('\\', '/');
      const isLocal = /^\.\.?(\/|$)/.test(source) || isAbsolute(source);
      const found = isLocal ? { folder: resolve(parent.folder, source) } : downloads([...keys, name].join('.'), call);
      if ('why' in found) return `${found.why}; run terraform init`;
      const { folder } = found;
      const real = realPathOf(folder) ?? folder;
      if (callers.includes(real)) return 'it calls itself';
      const declared = await this.#declarationsIn(folder);
      if (!declared) return `the folder ${basename(folder)} holds no Terraform file; fetch it, and run terraform init`;
      const child = { ...declared, folder, isRemote: parent.isRemote || !isLocal };
      return this.withChildren(child, downloads, [...keys, name], [...callers, real]);
    };
    const children = new Map<string, Module | string>();
    for (const [name, call] of parent.calls) children.set(name, await childOf(name, call));
    return { ...parent, children };
  }
}
