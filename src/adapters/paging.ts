import { Failure } from '../ports/failure.ts';

const MOST_PAGES = 1000;

export interface Page<Item> {
  readonly items: readonly Item[];
  /** A token or a link. A short or empty page can still have one. */
  readonly next: string | null | undefined;
}

/** Every item of a paged answer. `doing` ends a sentence that begins "Cannot". */
export async function everyPage<Item>(
  doing: string,
  fetch: (next: string | undefined) => Promise<Page<Item>>,
): Promise<Item[]> {
  const pages: (readonly Item[])[] = [];
  for (let cursor: string | undefined; pages.length < MOST_PAGES; ) {
    const { items, next }: Page<Item> = await fetch(cursor);
    pages.push(items);
    if (!next) return pages.flat();
    cursor = next;
  }
  throw new Failure('invalid', `Cannot ${doing}: there are more than ${MOST_PAGES} pages.`, {
    wayOut: 'Delete what is no longer used.',
  });
}
