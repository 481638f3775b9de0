/** A policy's number or percentage, of a pool of this size. */
export const share = (amount, size) => (typeof amount === 'number' ? amount : (Number.parseFloat(amount) * size) / 100);
