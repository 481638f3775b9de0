import * as z from 'zod';

/** Data that the core stores for an adapter without reading it. */
export const jsonSchema = z.json();
export type Json = z.infer<typeof jsonSchema>;

/** JSON text with sorted keys, so that equal content gives equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_key, item: unknown) =>
    item !== null && typeof item === 'object' && !Array.isArray(item)
      ? Object.fromEntries(Object.entries(item).sort(([a], [b]) => (a < b ? -1 : 1)))
      : item,
  );
}

/** A value as it would be stored, without its undefined fields. */
export function asJson(value: unknown): Json {
  return jsonSchema.parse(JSON.parse(JSON.stringify(value ?? null)));
}
