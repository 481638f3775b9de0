import { explain } from '../../ports/failure.ts';
import type { CheckResult } from '../../rollout/model/probe.ts';
import type { Account } from './account.ts';

const TIMEOUT_MS = 9000;

/** An alarm that is missing, unreadable or short of data measures nothing. */
export async function checkAlarm(account: Account, name: string): Promise<CheckResult> {
  const subject = `CloudWatch alarm ${name}`;
  try {
    const { MetricAlarms = [], CompositeAlarms = [] } = await account.cloudwatch.call(
      'DescribeAlarms',
      subject,
      (client, sdk) =>
        client.send(
          new sdk.DescribeAlarmsCommand({ AlarmNames: [name], AlarmTypes: ['MetricAlarm', 'CompositeAlarm'] }),
          {
            abortSignal: AbortSignal.timeout(TIMEOUT_MS),
          },
        ),
    );
    const [alarm] = [...MetricAlarms, ...CompositeAlarms];
    if (!alarm) return { verdict: 'unknown', detail: `${subject} does not exist; check its name and region` };
    const verdict = alarm.StateValue === 'OK' ? 'pass' : alarm.StateValue === 'ALARM' ? 'fail' : 'unknown';
    return { verdict, detail: `${subject} is ${alarm.StateValue}${alarm.StateReason ? `: ${alarm.StateReason}` : ''}` };
  } catch (error) {
    return { verdict: 'unknown', detail: explain(error) };
  }
}
