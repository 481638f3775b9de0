/** Edits from one word to the other, a swap of neighbours counting as one. */
function distance(a: string, b: string): number {
  let beforeLast: number[] = [];
  let last = Array.from({ length: b.length + 1 }, (_, index) => index);
  for (let i = 1; i <= a.length; i++) {
    const row = [i];
    for (let j = 1; j <= b.length; j++) {
      const swap = a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1] ? beforeLast[j - 2] : undefined;
      const change = (last[j - 1] ?? 0) + (a[i - 1] === b[j - 1] ? 0 : 1);
      row.push(Math.min(change, (last[j] ?? 0) + 1, (row[j - 1] ?? 0) + 1, (swap ?? Number.POSITIVE_INFINITY) + 1));
    }
    [beforeLast, last] = [last, row];
  }
  return last[b.length] ?? 0;
}

const plain = (word: string): string => word.slice(0, 80).toLowerCase().replace(/[-_ ]/g, '');

/** The known word that was probably meant, if any is close. */
export function nearest(word: string, known: readonly string[]): string | undefined {
  const typed = plain(word);
  const ranked = known
    .map((candidate) => ({ candidate, edits: distance(typed, plain(candidate)) }))
    .sort((a, b) => a.edits - b.edits);
  const overlaps = (other: string): boolean =>
    Math.min(typed.length, other.length) >= 4 && (typed.includes(other) || other.includes(typed));
  const best =
    ranked.find(({ edits }) => edits <= Math.max(1, typed.length / 3)) ??
    ranked.find(({ candidate }) => overlaps(plain(candidate)));
  return best?.candidate;
}
