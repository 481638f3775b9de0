import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { expect, it } from 'vitest';
import { briefly } from '../../../src/adapters/gcp/operations.ts';
import { Failure } from '../../../src/ports/failure.ts';

function collectGarbage() {
  setFlagsFromString('--expose-gc');
  runInNewContext('gc')();
  setFlagsFromString('--no-expose-gc');
}

/** Google holds a `wait` open for up to two minutes. */
const slowApi = {
  async write({ signal }) {
    await once(signal, 'abort');
    throw new Failure('unanswered', 'no answer');
  },
};

it("stops waiting for a slow operation before the step's time is over, even after a garbage collection", async () => {
  const handle = { path: 'projects/acme/zones/a/operations/1', doing: 'resize' };
  const attempt = { id: 'step-1', signal: AbortSignal.timeout(8000) };
  const waiting = briefly(slowApi, handle, attempt);
  await sleep(10);
  collectGarbage();
  expect([await waiting, attempt.signal.aborted]).toEqual([handle, false]);
});
