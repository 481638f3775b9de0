import { createHash } from 'node:crypto';
import { posix } from 'node:path';
import { dataOf, parseYaml } from '../../../config/yaml-tree.ts';
import { Failure } from '../../../ports/failure.ts';
import { asText, Mistake, orUnknown, settled, Unsettled } from '../../operands.ts';
import { parseEmbeddedJson, Unknown, type Value, valueFrom } from '../../value.ts';
import { pairsOf } from '../conversion.ts';
import type { Functions } from './signature.ts';

/** As Go writes it: with sorted keys, and safe inside HTML. */
function jsonOf(given: Value): string {
  const value = settled(given);
  if (Array.isArray(value)) return `[${value.map(jsonOf).join(',')}]`;
  if (typeof value === 'object' && value !== null)
    return `{${pairsOf(value).map((pair) => pair.map(jsonOf).join(':'))}}`;
  const escaped = (mark: string): string => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`;
  return JSON.stringify(value).replace(/[<>&\u2028\u2029]/g, escaped);
}

/** Scalars that the versions of YAML read differently: `no`, `010`, `1_000`, a date. */
const DISPUTED = /^(y|n|yes|no|on|off|[-+]?(0[\dxob]|\.|[\d_]*_|\d+-\d+-\d|\d+(\.\d*)?e|\d{15}).*)$/i;

function fromYaml(text: string): Value {
  try {
    const [tree, ...more] = parseYaml(text, 'text');
    if (!tree || more.length > 0 || /(^|\s)!|^\W*(y|n|yes|no|on|off):/im.test(text))
      throw new Unsettled('YAML that we may read differently');
    const isDisputed = (source: string): boolean => DISPUTED.test(source) && !/^\.[^\din]|^\.\.?\//i.test(source);
    return valueFrom(
      dataOf(tree, ({ value, source }) => (isDisputed(source) ? new Unknown('a YAML value to put in quotes') : value)),
    );
  } catch (error) {
    if (error instanceof Failure) throw new Unsettled('text that is not YAML');
    throw error;
  }
}

const digest = (algorithm: string) => (args: readonly Value[]) =>
  createHash(algorithm).update(asText(args[0])).digest('hex');

export const ENCODINGS: Functions = {
  base64encode: ([text]) => Buffer.from(asText(text)).toString('base64'),
  basename: ([path]) => posix.basename(asText(path)) || (asText(path) ? '/' : '.'),
  file([path], { readFile }) {
    const text = readFile(asText(path));
    if (text === undefined) throw new Mistake();
    return text;
  },
  fileexists([path], { readFile }) {
    const text = readFile(asText(path));
    return text instanceof Unknown ? text : text !== undefined;
  },
  jsondecode([text], { budget }) {
    if (text instanceof Unknown && text.clues.decoded !== undefined) return text.clues.decoded;
    budget.spend(asText(text).length);
    return /\d{16}|\d[eE][-+]?\d+\s*([,\]}]|$)/.test(asText(text))
      ? new Unknown('JSON with a number of too many digits')
      : parseEmbeddedJson(asText(text));
  },
  jsonencode([value = null], { budget }) {
    budget.spendOnAll(value);
    const text = orUnknown(() => jsonOf(value));
    // An extension's settings are JSON, of which we want the known parts.
    return text instanceof Unknown ? new Unknown(text.what, { decoded: value }) : text;
  },
  md5: digest('md5'),
  sha1: digest('sha1'),
  sha256: digest('sha256'),
  yamldecode([text], { budget }) {
    budget.spend(8 * asText(text).length);
    const value = fromYaml(asText(text));
    budget.spendOnAll(value);
    return value;
  },
};
