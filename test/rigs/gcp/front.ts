import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { departures } from './descriptions.ts';

const STATUSES = { 400: 'FAILED_PRECONDITION', 401: 'UNAUTHENTICATED', 403: 'PERMISSION_DENIED', 404: 'NOT_FOUND' };

export class ApiError extends Error {
  status;
  reason;

  constructor(status, reason, message) {
    super(message);
    this.status = status;
    this.reason = reason;
  }
}

export const notFound = (path) => new ApiError(404, 'notFound', `The resource '${path}' was not found`);

/** A reply that is not JSON. */
export class Media {
  constructor(status, body = '', headers = {}) {
    Object.assign(this, { status, body, headers });
  }
}

/** One page of a list. */
export function paged(items, query, key, pageSize) {
  const from = Number(query.pageToken ?? 0);
  const page = items.slice(from, from + pageSize);
  const nextPageToken = from + pageSize < items.length ? String(from + pageSize) : undefined;
  return { [key]: page.length > 0 ? page : undefined, nextPageToken };
}

/**
 * The door to every fake API: tokens, permissions, faults, and the check against Google's descriptions.
 * A route is `[method, pattern, permissions, handle]`; its permissions may be a function of the request.
 */
export async function startFront(services, catchUp) {
  const front = { calls: [], departures: new Set(), faults: [], grants: new Map() };
  const holds = (who, permission) => front.grants.get(who)?.includes(permission) ?? true;
  const testPermissions = ({ who, body }) => ({ permissions: body.permissions.filter((one) => holds(who, one)) });
  const routes = {
    ...services,
    cloudresourcemanager: [['POST', /^\/v1\/projects\/[^/]+:testIamPermissions$/, [], testPermissions]],
    iam: [['POST', /^\/v1\/projects\/-\/serviceAccounts\/[^/]+:testIamPermissions$/, [], testPermissions]],
  };

  function perform(call) {
    const route = routes[call.service].find(([method, pattern]) => method === call.method && pattern.test(call.path));
    if (!route) throw new Error(`the fake has no ${call.method} ${call.path}`);
    if (!call.who) throw new ApiError(401, 'authError', 'Request had invalid authentication credentials.');
    const [, pattern, needs, handle] = route;
    const parts = pattern.exec(call.path).slice(1);
    call.permissions = [typeof needs === 'function' ? needs(call, ...parts) : needs].flat();
    const lacking = call.permissions.find((permission) => !holds(call.who, permission));
    if (lacking) throw new ApiError(403, 'forbidden', `Required '${lacking}' permission for '${call.path}'`);
    return handle(call, ...parts);
  }

  function errorReply({ service }, { status, reason, message }) {
    const old = service === 'compute' || service === 'storage';
    const detail = old ? { errors: [{ reason, message }] } : { status: STATUSES[status] ?? reason };
    return new Media(status, JSON.stringify({ error: { code: status, message, ...detail } }));
  }

  function answer(call) {
    const fault = front.faults.find((one) => one.times > 0 && one.match.test(`${call.method} ${call.path}`));
    if (fault) fault.times -= 1;
    let reply;
    try {
      if (fault?.status) throw new ApiError(fault.status, fault.reason, fault.message ?? fault.reason);
      call.failsLater = fault?.operation;
      reply = perform(call);
    } catch (error) {
      if (!(error instanceof ApiError)) front.departures.add(`the fake broke: ${error.stack}`);
      reply = errorReply(call, error instanceof ApiError ? error : { status: 500, message: error.message });
    }
    const json = reply instanceof Media ? undefined : JSON.stringify(reply);
    for (const problem of departures(call, json && JSON.parse(json))) front.departures.add(problem);
    if (fault?.lost) return undefined;
    return json === undefined ? reply : new Media(200, json, { 'content-type': 'application/json' });
  }

  const server = createServer(async (request, response) => {
    const url = new URL(request.url, 'http://loopback');
    const sent = await text(request).catch(() => '');
    const [, service, path] = /^\/(\w+)(.*)$/.exec(url.pathname);
    if (service === 'token') {
      const access_token = `token-${new URLSearchParams(sent).get('subject_token')}`;
      response.setHeader('content-type', 'application/json');
      return void response.end(JSON.stringify({ access_token, token_type: 'Bearer', expires_in: 3600 }));
    }
    catchUp();
    const query = Object.fromEntries(url.searchParams);
    const who = /^Bearer token-(.+)$/.exec(request.headers.authorization ?? '')?.[1];
    const body = query.uploadType ? sent : sent ? JSON.parse(sent) : undefined;
    const call = { service, method: request.method, path, query, body, who };
    front.calls.push(call);
    const reply = answer(call);
    call.status = reply?.status;
    if (reply) response.writeHead(reply.status, reply.headers).end(reply.body);
    else response.destroy();
  }).listen(0, '127.0.0.1');
  server.keepAliveTimeout = 120_000;
  await once(server, 'listening');
  const stop = () => {
    server.close();
    server.closeAllConnections();
  };
  return Object.assign(front, { url: `http://127.0.0.1:${server.address().port}`, stop });
}
