import type * as z from 'zod';
import { nearest } from '../rollout/model/nearest.ts';

export type Path = readonly PropertyKey[];

/** Something wrong at one key of a config. */
export interface Problem {
  readonly path: Path;
  readonly message: string;
  readonly wayOut: string;
}

type Shape = z.core.JSONSchema.BaseSchema;

function shapesOf(value: z.core.JSONSchema._JSONSchema | z.core.JSONSchema._JSONSchema[] | undefined): Shape[] {
  if (typeof value !== 'object') return [];
  if (Array.isArray(value)) return value.flatMap(shapesOf);
  return [value, ...shapesOf(value.anyOf), ...shapesOf(value.oneOf), ...shapesOf(value.allOf)];
}

function shapesAt(root: Shape, path: Path): Shape[] {
  return path.reduce<Shape[]>(
    (shapes, key) =>
      shapes.flatMap((shape) => shapesOf(shape.properties?.[String(key)] ?? shape.items ?? shape.additionalProperties)),
    shapesOf(root),
  );
}

function keysAt(root: Shape, path: Path): string[] {
  return [...new Set(shapesAt(root, path).flatMap((shape) => Object.keys(shape.properties ?? {})))];
}

function unknownKey(root: Shape, path: Path, key: string): Problem {
  const known = keysAt(root, path);
  const problem = { path: [...path, key], message: 'unknown key.' };
  const above = path.length > 0 && keysAt(root, path.slice(0, -1)).includes(key);
  const below = known.find((parent) => keysAt(root, [...path, parent]).includes(key));
  const meant = nearest(key, known);
  if (below) return { ...problem, wayOut: `It belongs under ${below}.` };
  if (above) return { ...problem, wayOut: 'It belongs one level up: check its indentation.' };
  return { ...problem, wayOut: meant ? `Did you mean ${meant}?` : `The keys here are: ${known.join(', ')}.` };
}

function shown(input: unknown, path: Path): string {
  if (typeof input === 'object') return Array.isArray(input) ? 'a list' : 'a group of keys';
  // A secret that was typed in by mistake must not reach a CI log.
  if (/(Env|url)$/.test(String(path.at(-1)))) return 'this';
  const text = String(input);
  return JSON.stringify(text.length > 60 ? `${text.slice(0, 60)}…` : text);
}

function expectation(issue: z.core.$ZodIssue, root: Shape): string | undefined {
  if (issue.code === 'custom' && typeof issue.params?.expected === 'string') return issue.params.expected;
  if (issue.code !== 'invalid_type') return undefined;
  if (issue.expected === 'record') return 'names, each with its settings below it';
  if (issue.expected === 'object') return `keys below it (${keysAt(root, issue.path).slice(0, 8).join(', ')})`;
  return issue.expected === 'string' ? 'text' : `a value of type ${issue.expected}`;
}

/** The schema's complaints in plain words. An unknown key comes first, since it explains a missing one. */
export function problemsOf(issues: readonly z.core.$ZodIssue[], root: Shape): Problem[] {
  const unknown = issues.flatMap((issue) =>
    issue.code === 'unrecognized_keys' ? issue.keys.slice(0, 10).map((key) => unknownKey(root, issue.path, key)) : [],
  );
  if (unknown.length > 0) return unknown;
  return issues.map((issue) => {
    const { path, input } = issue;
    const expected = expectation(issue, root);
    if (!expected) return { path, message: `${issue.message.replace(/\.$/, '')}.`, wayOut: 'Correct it.' };
    const absent = input === undefined ? 'is missing.' : input === null ? 'has no value.' : undefined;
    return { path, message: absent ?? `${shown(input, path)} cannot be used.`, wayOut: `Write ${expected}.` };
  });
}
