import * as z from 'zod';

/** The version of every stored object and workflow payload. A newer one is refused, not guessed at. */
export const FORMAT = 2;

/** For an object that has had the same shape in every format so far. */
export const anyFormatSchema = z.int().min(1).max(FORMAT);
