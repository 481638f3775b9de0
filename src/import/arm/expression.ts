import type { Budget } from '../budget.ts';
import { Mistake, orUnknown, settled, unknownIfMistaken } from '../operands.ts';
import { Unknown, type Value } from '../value.ts';
import { FUNCTIONS, member } from './functions.ts';

export interface TemplateScope {
  /** The functions that depend on the template, such as `parameters`. Undefined for any other. */
  readonly call: (name: string, args: readonly Value[]) => Value | undefined;
  readonly budget: Budget;
}

/** The branch of an `if` that is not taken may be wrong, so a mistake is a value here. */
function orUnresolved(work: () => Value | undefined): Value {
  return unknownIfMistaken(() =>
    orUnknown(() => {
      const result = work();
      return result === undefined ? settled(result) : result;
    }),
  );
}

function apply(name: string, args: readonly Value[], { call, budget }: TemplateScope): Value | undefined {
  const own = call(name.toLowerCase(), args);
  if (own !== undefined) return own;
  for (const arg of args) budget.spendOnMembers(arg);
  const known = FUNCTIONS.get(name.toLowerCase());
  return known ? known(args, budget) : new Unknown(`${name}()`);
}

/** A template's string: plain text, or an expression in square brackets. */
export function evaluateArm(text: string, scope: TemplateScope): Value {
  if (!text.startsWith('[') || !text.endsWith(']')) return text;
  if (text.startsWith('[[')) return text.slice(1);
  scope.budget.spend(text.length / 2);
  const tokens = text.slice(1, -1).match(/'[^']*(?:''[^']*)*'|-?\d+|[\w$]+|\S/g) ?? [];
  let at = 0;
  const accept = (token: string): boolean => tokens[at] === token && ++at > 0;

  function primary(): Value {
    const token = tokens[at++] ?? '';
    if (token.startsWith("'")) return token.slice(1, -1).replaceAll("''", "'");
    if (/^-?\d/.test(token)) return Number(token);
    let name = token;
    while (accept('.')) name += `.${tokens[at++]}`;
    if (!accept('(')) throw new Mistake();
    const args: Value[] = [];
    while (!accept(')')) {
      args.push(expression());
      accept(',');
    }
    return orUnresolved(() => apply(name, args, scope));
  }

  function index(): Value {
    const key = expression();
    accept(']');
    return key;
  }

  function expression(): Value {
    let value = primary();
    while (tokens[at] === '.' || tokens[at] === '[') {
      const owner = value;
      const key = tokens[at++] === '.' ? tokens[at++] : index();
      value = orUnresolved(() => member(settled(owner), typeof key === 'boolean' ? undefined : settled(key)));
    }
    return value;
  }

  return orUnresolved(() => {
    const value = expression();
    return at === tokens.length ? value : undefined;
  });
}
