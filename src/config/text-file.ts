import { createReadStream } from 'node:fs';
import { Failure } from '../ports/failure.ts';

export const MIB = 1024 * 1024;

function encodingOf(bytes: Uint8Array): string {
  const [first, second] = bytes;
  if ((first === 0xff && second === 0xfe) || (first !== 0 && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second !== 0)) return 'utf-16be';
  return 'utf-8';
}

function decode(bytes: Uint8Array): string {
  try {
    return new TextDecoder(encodingOf(bytes), { fatal: true }).decode(bytes);
  } catch {
    // What older Windows editors save as "ANSI".
    return new TextDecoder('windows-1252').decode(bytes);
  }
}

/** A file or pipe as text with plain line ends, whether it was saved as UTF-8 or UTF-16, with or without a BOM. */
export async function readText(path: string, limitBytes: number, ifMissing: string): Promise<string> {
  const chunks: Buffer[] = [];
  try {
    for await (const chunk of createReadStream(path, { end: limitBytes, highWaterMark: MIB })) chunks.push(chunk);
  } catch (cause) {
    const code = cause instanceof Error && 'code' in cause ? cause.code : undefined;
    if (code === 'ENOENT') throw new Failure('invalid', `${path}: there is no such file.`, { wayOut: ifMissing });
    const why = code === 'EISDIR' ? 'it is a folder' : code === 'EACCES' ? 'permission denied' : String(code ?? cause);
    throw new Failure('invalid', `${path}: cannot be read: ${why}.`, {
      wayOut: 'Name a file that you may read.',
      cause,
    });
  }
  const bytes = Buffer.concat(chunks);
  if (bytes.length > limitBytes) {
    throw new Failure('invalid', `${path}: is larger than the limit of ${limitBytes / MIB} MiB.`, {
      wayOut: 'Split it into several files.',
    });
  }
  const text = decode(bytes);
  if (text.includes('\0')) {
    throw new Failure('invalid', `${path}: is not a text file.`, { wayOut: 'Save it as text, in UTF-8.' });
  }
  return text.replace(/^\uFEFF+/, '').replace(/\r\n?/g, '\n');
}
