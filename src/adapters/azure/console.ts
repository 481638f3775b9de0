import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';
import type { Arm } from './arm.ts';
import { parseAs } from './failures.ts';

const LAST_BYTES = 32_768;
const TIMEOUT_MS = 8000;

/** Boot diagnostics keep the console in a blob. Its link is signed, and so goes into no message. */
export async function consoleOf(arm: Arm, providerId: string): Promise<string> {
  const id = providerId.replace('azure://', '');
  const action = /virtualMachineScaleSets/i.test(id)
    ? 'Microsoft.Compute/virtualMachineScaleSets/virtualMachines/retrieveBootDiagnosticsData/action'
    : 'Microsoft.Compute/virtualMachines/retrieveBootDiagnosticsData/action';
  const call = { subject: id, action };
  const path = `${id}/retrieveBootDiagnosticsData?api-version=2026-03-01&sasUriExpirationTimeInMinutes=5`;
  const { body } = await arm.send(call, path, { method: 'post' });
  const { serialConsoleLogBlobUri: url } = parseAs(
    z.object({ serialConsoleLogBlobUri: z.url() }),
    body,
    `${id}: its boot diagnostics`,
  );

  const signal = AbortSignal.timeout(TIMEOUT_MS);
  async function ask(request: RequestInit): Promise<Response> {
    const response = await fetch(url, { ...request, signal, redirect: 'error' }).catch(() => undefined);
    if (response?.ok) return response;
    throw new Failure(
      'unanswered',
      `The blob of its boot diagnostics ${response ? `answers HTTP ${response.status}` : 'cannot be reached'}.`,
    );
  }
  // The Blob service takes no range that counts from the end.
  const size = Number((await ask({ method: 'HEAD' })).headers.get('content-length'));
  return size > 0
    ? (await ask({ headers: { range: `bytes=${Math.max(0, size - LAST_BYTES)}-${size - 1}` } })).text()
    : '';
}
