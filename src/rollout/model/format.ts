/** The version of every stored object and workflow payload. A newer one is refused, not guessed at. */
export const FORMAT = 1;
