/** Values by the id of a node, or by a name. */
export type ById<T> = Readonly<Record<string, T>>;

export function filterValues<T>(all: ById<T>, keeps: (value: T, id: string) => boolean): ById<T> {
  return Object.fromEntries(Object.entries(all).filter(([id, value]) => keeps(value, id)));
}

export function mapValues<T, U>(all: ById<T>, change: (value: T, id: string) => U): Record<string, U> {
  return Object.fromEntries(Object.entries(all).map(([id, value]) => [id, change(value, id)]));
}

export function without<T>(all: ById<T>, ids: readonly string[]): ById<T> {
  if (ids.length === 0) return all;
  const gone = new Set(ids);
  return filterValues(all, (_, id) => !gone.has(id));
}

export function unlessEmpty<T>(values: ById<T>): ById<T> | undefined {
  return Object.keys(values).length > 0 ? values : undefined;
}
