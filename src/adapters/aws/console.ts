import { Failure } from '../../ports/failure.ts';
import type { Account } from './account.ts';

/** The last 64 kB. Only a Nitro instance gives its latest output; of any other, EC2 has what it last buffered. */
export async function consoleOf({ ec2 }: Account, providerId: string): Promise<string> {
  const InstanceId = providerId.split('/').at(-1);
  const ask = (Latest: boolean) =>
    ec2.call('GetConsoleOutput', `instance ${InstanceId}`, (client, sdk) =>
      client.send(new sdk.GetConsoleOutputCommand({ InstanceId, Latest })),
    );
  const { Output = '' } = await ask(true).catch((error: unknown) => {
    if (error instanceof Failure && error.kind === 'invalid') return ask(false);
    throw error;
  });
  return Buffer.from(Output, 'base64').toString();
}
