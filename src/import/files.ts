import { createScanner, type ParseError, parse, printParseErrorCode } from 'jsonc-parser';
import { MIB, readText } from '../config/text-file.ts';
import { Failure } from '../ports/failure.ts';
import { type Value, valueFrom } from './value.ts';

const MAX_IMPORT_BYTES = 16 * MIB;
const MAX_DEPTH = 200;

export function readImported(path: string): Promise<string> {
  return readText(path, MAX_IMPORT_BYTES, 'Name a Terraform, ARM, Cluster API or cloud CLI file, or a folder.');
}

/** What gets saved with a command's output: a code fence, a warning of `az`, the command as a CI job echoes it. */
const PREAMBLE = /^\s*(```|WARNING:|\[command\]|[$>] )/;

const refuse = (text: string, file: string, offset: number, why: string): Failure =>
  new Failure('invalid', `${file}:${text.slice(0, offset).split('\n').length}: not valid JSON: ${why}.`, {
    wayOut: 'Check its commas, quotes and brackets there.',
  });

/** Where each document ends: the outputs of several commands may follow one another in a file. */
function endsOf(text: string, file: string): number[] {
  const scanner = createScanner(text, true);
  const ends: number[] = [];
  let depth = 0;
  for (scanner.scan(); scanner.getTokenOffset() < text.length; scanner.scan()) {
    const mark = text.charAt(scanner.getTokenOffset());
    if ('{['.includes(mark) && ++depth > MAX_DEPTH)
      throw refuse(text, file, scanner.getTokenOffset(), 'it is nested too deep');
    if ('}]'.includes(mark) && --depth === 0) ends.push(scanner.getPosition());
  }
  return [...ends.slice(0, -1), ...(depth === 0 || ends.length === 0 ? [] : ends.slice(-1)), text.length];
}

/** JSON as Azure takes it: with comments, trailing commas, and expressions that run over several lines. */
export function parseJsonDocuments(written: string, file: string): Value[] {
  if (PREAMBLE.test(written)) {
    throw new Failure('invalid', `${file}:1: begins with text that is no part of the JSON.`, {
      wayOut: 'Delete the lines around the JSON, or save the output again without them.',
    });
  }
  const text = written.replace(/"\[\w+\((?:[^"\\]|\\.){0,20000}?\]"/g, (expression) => {
    const breaks = expression.split('\n').length - 1;
    return expression.replace(/[\n\t]/g, ' ') + '\n'.repeat(breaks);
  });
  return endsOf(text, file).map((end, index, ends) => {
    const start = ends[index - 1] ?? 0;
    const errors: ParseError[] = [];
    const data: unknown = parse(text.slice(start, end), errors, { allowTrailingComma: true });
    const [error] = errors;
    if (!error) return valueFrom(data);
    throw refuse(
      text,
      file,
      start + error.offset,
      printParseErrorCode(error.error)
        .replace(/\B[A-Z]/g, ' $&')
        .toLowerCase(),
    );
  });
}
