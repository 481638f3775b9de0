import { onSchedule } from '../shared/on-schedule.ts';
import { runtime } from './runtime.ts';

/** All functions of the app share its settings, and the budget there is the step's, so the sweep has its own here. */
const BUDGET_MS = 4 * 60_000;

export async function sweep(): Promise<void> {
  await onSchedule(await runtime.open(), BUDGET_MS, runtime.around);
}
