import { Failure } from '../../ports/failure.ts';
import type { Workflow } from '../../ports/workflow.ts';
import { canonical } from '../../rollout/model/json.ts';
import type { Payload } from '../../rollout/model/payload.ts';
import type { Account } from './account.ts';
import { codeOf, unlessMissing } from './failures.ts';

export const DEFAULT_STATE_MACHINE = 'noderoll';

const CONSOLES: Readonly<Record<string, string>> = {
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};

export class StateMachine implements Workflow {
  /** A turn writes 9 events of the 25,000 allowed, and 27 if it takes all six retries. */
  readonly maxTurns = 900;
  readonly #account: Account;
  readonly #name: string;

  /** By ARN, or by name in the caller's own account. */
  constructor(account: Account, name: string) {
    this.#account = account;
    this.#name = name;
  }

  async start(name: string, payload: Payload): Promise<string> {
    const stateMachineArn = await this.#arn();
    try {
      await this.#account.states.call('StartExecution', `state machine ${stateMachineArn}`, (states, sdk) =>
        states.send(new sdk.StartExecutionCommand({ stateMachineArn, name, input: canonical(payload) })),
      );
    } catch (error) {
      if (codeOf(error) === 'StateMachineDoesNotExist') {
        throw new Failure('missing', `state machine ${stateMachineArn} does not exist`, {
          wayOut: 'Deploy it as docs/aws.md says, or name it under deployment.aws in noderoll.yaml.',
        });
      }
      if (codeOf(error) !== 'ExecutionAlreadyExists') throw error;
    }
    return `${stateMachineArn.replace(':stateMachine:', ':execution:')}:${name}`;
  }

  async isRunning(executionArn: string): Promise<boolean> {
    const execution = await this.#account.states
      .call('DescribeExecution', `execution ${executionArn}`, (states, sdk) =>
        states.send(new sdk.DescribeExecutionCommand({ executionArn })),
      )
      .catch(unlessMissing);
    return execution?.status === 'RUNNING';
  }

  link(executionArn: string): string {
    const [, partition = '', , region] = executionArn.split(':');
    const host = CONSOLES[partition] ?? `${region}.console.aws.amazon.com`;
    return `https://${host}/states/home?region=${region}#/v2/executions/details/${executionArn}`;
  }

  #arn(): Promise<string> {
    if (this.#name.startsWith('arn:')) return Promise.resolve(this.#name);
    return this.#account.sts.call('GetCallerIdentity', `state machine ${this.#name}`, async (sts, sdk) => {
      const { Arn = '', Account } = await sts.send(new sdk.GetCallerIdentityCommand({}));
      return `arn:${Arn.split(':')[1]}:states:${await sts.config.region()}:${Account}:stateMachine:${this.#name}`;
    });
  }
}
