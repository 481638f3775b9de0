// IPv4 ranges such as 10.0.0.0/16. Others are passed over.

interface Range {
  readonly first: number;
  readonly end: number;
}

function rangesOf(texts: readonly string[]): Range[] {
  return texts.flatMap((text) => {
    const [, address, bits] = /^(\d+\.\d+\.\d+\.\d+)\/(\d+)$/.exec(text) ?? [];
    const first = address?.split('.').reduce((sum, octet) => sum * 256 + Number(octet), 0);
    return first === undefined ? [] : [{ first, end: first + 2 ** (32 - Number(bits)) }];
  });
}

/** The lowest range of this many bits that lies `within` one of the first and overlaps none of those `taken`. */
export function freeRange(within: readonly string[], taken: readonly string[], bits: number): string | undefined {
  const size = 2 ** (32 - bits);
  const used = rangesOf(taken);
  for (const { first, end } of rangesOf(within)) {
    const starts = [first, ...used.map((range) => Math.ceil(range.end / size) * size)].sort((a, b) => a - b);
    const start = starts.find(
      (at) => at >= first && at + size <= end && used.every((range) => range.end <= at || range.first >= at + size),
    );
    if (start !== undefined) return `${[24, 16, 8, 0].map((shift) => (start >>> shift) & 255).join('.')}/${bits}`;
  }
  return undefined;
}

export function isWithin(address: string, ranges: readonly string[]): boolean {
  return rangesOf([`${address}/32`]).some((own) =>
    rangesOf(ranges).some(({ first, end }) => first <= own.first && own.first < end),
  );
}
