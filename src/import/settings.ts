import { parseDuration, writeDuration } from '../config/duration.ts';
import { readFlag } from '../config/scalars.ts';
import type { Draft } from './draft.ts';
import { type Fields, isFields, itemsOf, parseEmbeddedJson, Unknown, type Value } from './value.ts';

type Names = string | readonly string[];

const plain = (key: string): string => key.toLowerCase().replace(/[-_]/g, '');

/** State files and describe commands spell "not set" in all these ways. */
function isUnset(value: Value | undefined): boolean {
  return value == null || value === '' || (Array.isArray(value) && value.length === 0);
}

/**
 * A group of another tool's settings. `max_surge`, `maxSurge` and `MaxSurge` are one key, and a list of one block, an
 * ARM `properties` wrapper and embedded JSON are looked through, so one translator serves Terraform, templates and
 * CLI output. What cannot be read is reported to the draft, and a default stands only for a key that is surely absent.
 */
export class Settings {
  readonly value: Value | undefined;
  private readonly draft: Draft | undefined;
  private readonly path: string;
  private readonly fields: Fields;
  private readonly read = new Set<string>();

  constructor(given: Value | undefined, draft?: Draft, path = '') {
    const single = Array.isArray(given) ? given[0] : given;
    const encoded = single instanceof Unknown ? (single.clues.decoded ?? single) : single;
    const value = typeof encoded === 'string' && encoded.trim().startsWith('{') ? parseEmbeddedJson(encoded) : encoded;
    this.value = value;
    this.draft = draft;
    this.path = path;
    this.fields = isFields(value) ? { ...value, ...(isFields(value.properties) && value.properties) } : {};
    const hidden = isFields(value) && value.properties instanceof Unknown ? value.properties : value;
    if (hidden instanceof Unknown) draft?.unresolved(`${path || 'its settings'} (${hidden.what})`);
    if (hidden instanceof Unknown) this.value = hidden;
  }

  get present(): boolean {
    return !isUnset(this.value);
  }

  get known(): boolean {
    return !(this.value instanceof Unknown);
  }

  /** The same settings, reporting to a draft. */
  for(draft: Draft): Settings {
    return new Settings(this.value, draft, this.path);
  }

  private find(names: Names): { key: string; value: Value } | undefined {
    const wanted = [names].flat().map(plain);
    for (const name of wanted) this.read.add(name);
    const entries = Object.entries(this.fields).filter(([, value]) => !isUnset(value));
    const [found] = wanted.flatMap((name) => entries.filter(([key]) => plain(key) === name));
    return found && { key: this.path ? `${this.path}.${found[0]}` : found[0], value: found[1] };
  }

  raw(names: Names): Value | undefined {
    return this.find(names)?.value;
  }

  /** Like `raw`, but where these settings are unknown, so is each of them. */
  given(names: Names): Value | undefined {
    return this.known ? this.raw(names) : this.value;
  }

  has(names: Names): boolean {
    return this.find(names) !== undefined;
  }

  block(names: Names): Settings {
    const found = this.find(names);
    if (!this.known) return new Settings(this.value);
    return new Settings(found?.value, this.draft, found?.key);
  }

  blocks(names: Names): Settings[] {
    const found = this.find(names);
    return itemsOf(found?.value).map((item) => new Settings(item, this.draft, found?.key));
  }

  private scalar<T>(names: Names, fallback: T | undefined, convert: (text: string) => T | undefined): T | undefined {
    const found = this.find(names);
    if (!found) return this.known ? fallback : undefined;
    const { key, value } = found;
    const converted = typeof value === 'object' ? undefined : convert(String(value).trim());
    if (value instanceof Unknown) this.draft?.unresolved(`${key} (${value.what})`);
    else if (typeof value === 'object') this.draft?.unresolved(`${key} (it is no single value)`);
    else if (converted === undefined)
      this.draft?.unresolved(`${key} (cannot read ${JSON.stringify(value).slice(0, 60)})`);
    return converted;
  }

  text(names: Names, fallback?: string): string | undefined {
    return this.scalar(names, fallback, (text) => text);
  }

  /** In lower case, for comparing. */
  word(names: Names, fallback?: string): string | undefined {
    return this.text(names, fallback)?.toLowerCase();
  }

  number(names: Names, fallback?: number): number | undefined {
    return this.scalar(names, fallback, (text) => (text && Number.isFinite(Number(text)) ? Number(text) : undefined));
  }

  flag(names: Names, fallback?: boolean): boolean | undefined {
    return this.scalar(names, fallback, readFlag);
  }

  /** A count or a percentage. */
  amount(names: Names, fallback?: number): number | string | undefined {
    return this.scalar<number | string>(names, fallback, (text) => {
      if (!/^\d+(\.\d+)?%?$/.test(text)) return undefined;
      return text.endsWith('%') && Number.parseFloat(text) > 0 ? text : Number.parseFloat(text);
    });
  }

  duration(names: Names, fallback?: string): string | undefined {
    return this.scalar(names, fallback, (text) => {
      const ms = parseDuration(text);
      return ms === undefined ? undefined : writeDuration(ms);
    });
  }

  /** Reports those of these keys that are set. */
  noEquivalent(names: readonly string[], why = ''): void {
    for (const name of names) {
      const found = this.find(name);
      if (found) this.draft?.noEquivalent(found.key + why);
    }
  }

  /** Reports every key that is set and that nobody has read. */
  reportRest(): void {
    this.noEquivalent(Object.keys(this.fields).filter((key) => !this.read.has(plain(key))));
  }
}

/** Finds the resource that an attribute such as `health_check` points at. */
export type FollowLink = (reference: Value | undefined) => Fields | undefined;
