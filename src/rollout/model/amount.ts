import * as z from 'zod';

/** A count of nodes, or a share of the pool such as `20%`. */
export const amountSchema = z.union([z.int().min(0), z.templateLiteral([z.number(), '%'])]);
export type Amount = z.infer<typeof amountSchema>;

/** The amount of `size`, unrounded. */
export function shareOf(amount: Amount, size: number): number {
  // Rounded to a millionth, or 7% of 100 would be 7.000000000000001 and round up to 8.
  return typeof amount === 'number' ? amount : Math.round(Number.parseFloat(amount) * size * 1e4) / 1e6;
}

export function roundedUp(amount: Amount, size: number): number {
  return Math.ceil(shareOf(amount, size));
}

export function isZero(amount: Amount): boolean {
  return shareOf(amount, 100) === 0;
}

export interface Limits {
  readonly surge: number;
  readonly unavailable: number;
}

/** Surge rounds up and unavailability down, but to one if both would be zero: 0 and 10% of 4 nodes give 0 and 1. */
export function limitsOf(policy: { maxSurge: Amount; maxUnavailable: Amount }, size: number): Limits {
  const surge = roundedUp(policy.maxSurge, size);
  const unavailable = Math.floor(shareOf(policy.maxUnavailable, size));
  return { surge, unavailable: surge === 0 && unavailable === 0 ? 1 : unavailable };
}
