import type { Budget } from '../budget.ts';
import { asFlag, asNumber, checkedNumber, Unsettled } from '../operands.ts';
import { Unknown, type Value } from '../value.ts';
import { areEqual } from './conversion.ts';

/** Such as 3 or 0.25, and not 0.3: binary arithmetic on these rounds nothing, with Terraform's 512 bits or our 53. */
const isExact = (number: number): boolean => Math.abs(number) < 1e12 && Number.isInteger(number * 64);

const roughly = (near: number): Unknown => new Unknown('a number that has to be rounded', { near });
const nearOf = (value: Value): number | undefined => (value instanceof Unknown ? value.clues.near : undefined);

const ARITHMETIC: Readonly<Record<string, (a: number, b: number) => number>> = {
  add: (a, b) => a + b,
  subtract: (a, b) => a - b,
  multiply: (a, b) => a * b,
  divide: (a, b) => a / b,
};

const COMPARISONS: Readonly<Record<string, (a: number, b: number) => boolean>> = {
  greaterThan: (a, b) => a > b,
  greaterThanOrEqual: (a, b) => a >= b,
  lessThan: (a, b) => a < b,
  lessThanOrEqual: (a, b) => a <= b,
};

export function calculate(name: string, left: Value, right: Value): Value {
  const [a, b] = [nearOf(left) ?? asNumber(left), nearOf(right) ?? asNumber(right)];
  const result = ARITHMETIC[name]?.(a, b) ?? Number.NaN;
  if (!Number.isFinite(result)) throw new Unsettled('a division by zero');
  if (left instanceof Unknown || right instanceof Unknown || !isExact(a) || !isExact(b)) return roughly(result);
  // 30 / 100 is rounded just as the 0.3 that one would write.
  return /^-?\d+(\.\d{1,6})?$/.test(String(result)) ? checkedNumber(result) : roughly(result);
}

/** `ceil(10 / 3)` is 4 however the third is rounded. `ceil(10 * 0.3)` may be 3 or 4. */
export function rounded(value: Value | undefined, round: (number: number) => number): number {
  const near = nearOf(value ?? null);
  const isClear = near !== undefined && Math.abs(near) < 1e6 && Math.abs(near - Math.round(near)) > 1e-6;
  return round(isClear ? near : asNumber(value)) + 0;
}

export function applyOperator(name: string, [a = null, b = null]: readonly Value[], budget: Budget): Value {
  switch (name) {
    case 'logicalNot':
      return !asFlag(a);
    case 'negate':
      return checkedNumber(-asNumber(a));
    case 'equal':
    case 'notEqual': {
      const equal = areEqual(a, b, budget);
      return equal instanceof Unknown ? equal : equal === (name === 'equal');
    }
    case 'modulo': {
      const [dividend, divisor] = [asNumber(a), asNumber(b)];
      if (!Number.isInteger(dividend) || !Number.isInteger(divisor)) throw new Unsettled('a remainder of fractions');
      return checkedNumber(dividend % divisor);
    }
    default:
      return COMPARISONS[name]?.(asNumber(a), asNumber(b)) ?? calculate(name, a, b);
  }
}
