import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { programs } from '../programs.ts';

/** Compiles and lints `infra/azure/main.bicep` of a folder. */
export async function bicepBuild(cwd) {
  const bicep = programs('bicep')('bicep');
  const prefix = join(bicep, '../..');
  // What conda's activation would set.
  const dotnet = { CONDA_PREFIX: prefix, DOTNET_ROOT: join(prefix, 'lib/dotnet'), DOTNET_ROLL_FORWARD: 'Major' };
  const env = { ...process.env, ...dotnet, DOTNET_SYSTEM_GLOBALIZATION_INVARIANT: '1' };
  const { stdout, stderr } = await promisify(execFile)(
    bicep,
    ['build', 'infra/azure/main.bicep', '--stdout', '--no-restore'],
    { cwd, env },
  );
  return { template: JSON.parse(stdout), warnings: stderr };
}
