import { basename } from 'node:path';
import { type Found, remark } from '../draft.ts';
import { type Fields, fieldsOf, mapFields, textOf, Unknown, type Value } from '../value.ts';

export interface ParameterFile {
  readonly path: string;
  /** Unknown where the file could not be read. */
  readonly parameters: Fields | Unknown;
}

export function isArmParameters(document: Value | undefined): boolean {
  const { $schema, contentVersion, parameters, resources } = fieldsOf(document);
  const hasItsShape = contentVersion !== undefined && parameters !== undefined && resources === undefined;
  return hasItsShape || /deploymentParameters/i.test(textOf($schema));
}

/** Such as `main.parameters.prod.json` beside `main.json`, or the portal's `parameters.json` beside `template.json`. */
export function isNamedFor(template: string, other: string): boolean {
  const stem = template.replace(/\.jsonc?$/i, '').toLowerCase();
  const name = other.toLowerCase();
  return (
    /param.*\.jsonc?$/.test(name) &&
    other !== template &&
    (/^param/.test(name) || /^[._-]/.test(name.replace(stem, '')))
  );
}

const lowerCased = (fields: Fields): Fields =>
  Object.fromEntries(Object.entries(fields).map(([name, value]) => [name.toLowerCase(), value]));

/**
 * A template's parameters: those of the files `named` on the command line, of which the last wins, or else of the only
 * file `beside` it. Where several lie beside it, whatever one of them sets is unknown.
 */
export function parametersFrom(
  named: readonly ParameterFile[],
  beside: readonly ParameterFile[],
): { parameters: Value; remarks: Found[] } {
  const files = named.length > 0 ? named : beside;
  const isAmbiguous = named.length === 0 && beside.length > 1;
  const line = isAmbiguous
    ? 'not read: it is one of several parameter files; choose one with --var-file'
    : 'its parameters were taken; to take others, name their file with --var-file';
  const remarks =
    named.length > 0
      ? []
      : beside.flatMap(({ path, parameters }) => (parameters instanceof Unknown ? [] : [remark(basename(path), line)]));
  const unread = files.find(({ parameters }) => parameters instanceof Unknown);
  if (unread) return { parameters: unread.parameters, remarks };
  const merged = Object.fromEntries(
    files.flatMap(({ parameters }) => Object.entries(lowerCased(fieldsOf(parameters)))),
  );
  const parameters = mapFields(merged, (value, name) => (isAmbiguous ? new Unknown(`parameters('${name}')`) : value));
  return { parameters, remarks };
}
