import { describeConfig } from '../../config/describe.ts';
import { loadConfig } from '../../config/load.ts';
import { counted, listed } from '../../rollout/index.ts';
import { EXIT } from '../exit-codes.ts';
import type { Invocation } from '../invocation.ts';

export async function validate({ configPath, env, terminal }: Invocation): Promise<number> {
  const config = await loadConfig(configPath, env);
  const names = config.pools.map(({ name }) => name);
  terminal.result(describeConfig(config), [
    `The config is valid, with ${counted(names.length, 'pool')}: ${listed(names, 10)}.`,
  ]);
  return EXIT.done;
}
