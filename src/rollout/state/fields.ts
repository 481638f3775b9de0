import * as z from 'zod';

// The pieces that the stored record is made of. All are read-only: a change makes a new value.

/** Milliseconds since 1970. */
export const time = z.number();
export const ids = z.array(z.string()).readonly();

export function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  return z.object(shape).readonly();
}

export function byId<Value extends z.ZodType>(value: Value) {
  return z.record(z.string(), value).readonly();
}

export function listOf<Item extends z.ZodType>(item: Item) {
  return z.array(item).readonly();
}
