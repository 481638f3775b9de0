import { everyPage } from '../paging.ts';

/** Every item of an answer that AWS pages by `NextToken`. */
export function allPages<Page extends { NextToken?: string | undefined }, Item>(
  fetch: (token: string | undefined) => Promise<Page>,
  items: (page: Page) => readonly Item[] | undefined,
): Promise<Item[]> {
  return everyPage('read a list from AWS', async (token) => {
    const page = await fetch(token);
    return { items: items(page) ?? [], next: page.NextToken };
  });
}

export function chunks<T>(items: readonly T[], size: number): T[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) => items.slice(at * size, (at + 1) * size));
}
