import { resolve } from 'node:path';
import { importEstate } from '../../import/estate.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';

export async function importFiles({ operand, options, terminal, cwd, env }: Invocation): Promise<number> {
  const varFiles = options.varFile?.map((file) => resolve(cwd, file));
  const { yaml, description, report, advice } = await importEstate(resolve(cwd, operand), { env, varFiles });
  if (options.json) terminal.result(description, []);
  else terminal.raw(yaml);
  for (const line of [...report, ...advice]) terminal.error(line);
  return EXIT.done;
}
