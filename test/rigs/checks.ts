import { once } from 'node:events';
import { createServer } from 'node:http';

/** A webhook that passes whenever `passes()` does, until the test ends. Gives its URL. */
export async function startWebhook(onTestFinished, passes) {
  const server = createServer((_request, response) =>
    response.end(JSON.stringify({ verdict: passes() ? 'pass' : 'fail' })),
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}
