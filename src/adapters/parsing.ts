import * as z from 'zod';
import { Failure } from '../ports/failure.ts';

/** An adapter's way to parse outside data. What does not fit is `invalid`, and points to the adapter's manual. */
export function parserFor(manual: string) {
  return <T>(schema: z.ZodType<T>, value: unknown, what: string): T => {
    const parsed = schema.safeParse(value);
    if (parsed.success) return parsed.data;
    throw new Failure('invalid', `${what} is not valid: ${z.prettifyError(parsed.error).replaceAll('\n', ' ')}`, {
      wayOut: `${manual} shows the expected form.`,
    });
  };
}

/** Undefined for text that is not JSON. */
export function jsonIn(text: string | null | undefined): unknown {
  try {
    return JSON.parse(text ?? '');
  } catch {
    return undefined;
  }
}
