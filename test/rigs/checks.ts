import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';

/** An HTTP server until the test ends. Gives its URL. */
export async function serve(onTestFinished, answer) {
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return `http://127.0.0.1:${server.address().port}/`;
}

/** A webhook that passes whenever `passes()` does. */
export function startWebhook(onTestFinished, passes) {
  return serve(onTestFinished, (_request, response) =>
    response.end(JSON.stringify({ verdict: passes() ? 'pass' : 'fail' })),
  );
}

/** A hook that answers with the status that `statusFor(message, headers)` gives. */
export function startHook(onTestFinished, statusFor) {
  return serve(onTestFinished, (request, response) =>
    json(request).then(
      (message) => response.writeHead(statusFor(message, request.headers)).end(),
      // Its caller was killed.
      () => response.destroy(),
    ),
  );
}
