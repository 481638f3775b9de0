import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:https';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { portOf } from '../../../src/simulator/machine.ts';
import { Timeline } from '../../../src/simulator/timeline.ts';
import { healthServers } from '../moto/health-servers.ts';
import { addressIn, claimNetwork, SILENT_NETWORK } from '../network.ts';
import { AgentPool } from './agent-pool.ts';
import { startAzurite } from './azurite.ts';
import { certificateIn } from './certificate.ts';
import { GalleryImage } from './gallery.ts';
import { linkedActions } from './needs.ts';
import { Refusal, throttle } from './refusal.ts';
import { routesOf } from './routes.ts';
import { ScaleSet } from './scale-set.ts';

export const ROLE = JSON.parse(readFileSync(new URL('../../../infra/azure/role.json', import.meta.url), 'utf8'));
const SUBSCRIPTION = '03d47980-b07b-4692-a29e-46f8c5659afa';
const AKS_AUDIENCE = '6dae42f8-4368-4678-94ff-3960e28e3630';
const DAY_MS = 86_400_000;
const PORTS = { ok: 'ok', failing: '503', refused: 'refuse', silent: 'hang' };

/** Unsigned, with the claims that Azurite checks. The Kubernetes rig knows its user by the token `noderoll`. */
function tokenFor(scope) {
  const aud = scope.replace(/\/(\.default)?$/, '');
  if (aud === AKS_AUDIENCE) return 'noderoll';
  const now = Math.floor(Date.now() / 1000);
  const claims = { aud, iss: 'https://sts.windows.net/tenant/', iat: now - 60, nbf: now - 60, exp: now + 86_400 };
  return `${[{ alg: 'none' }, claims].map((part) => Buffer.from(JSON.stringify(part)).toString('base64url')).join('.')}.`;
}

/** Both kinds start in the past, so that a real API server's Nodes are never older than their machines. */
function clockAt(speed) {
  const realStart = Date.now();
  let time = realStart - (speed === 1 ? 0 : 30 * DAY_MS);
  const start = time;
  const timeout = () => AbortSignal.timeout(30_000);
  if (speed) {
    const now = () => start + (Date.now() - realStart) * speed;
    return { now, sleep: (ms) => sleep(ms / speed), timeout, shared: [realStart, start, speed].join() };
  }
  const jump = async (ms) => {
    time += Math.ceil(ms);
  };
  return { now: () => time, sleep: jump, timeout };
}

/**
 * Resource Manager on loopback, with a managed identity endpoint. It allows only the role that we ship, enforces
 * Compute's throttling, and checks each request and reply against the SDKs' models: `stop` fails if one departed.
 *
 * - `speed`: time passes by itself, this many times as quickly. Without it, only `clock.sleep` moves it, at once.
 * - `storage`: starts Azurite, with the container of `state`.
 * - `ports`: each machine serves port 10256 at its own 127.x address.
 *
 * In this process, use `azureCloud(azure.options)`. For a child process, `azure.env` is all that it needs.
 */
export async function startAzure({ speed, storage = false, ports = false } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'noderoll-azure-'));
  const tls = certificateIn(folder);
  const time = clockAt(speed);
  const timeline = new Timeline(time.now());
  const credential = {
    getToken: async (scopes) => ({ token: tokenFor(String(scopes)), expiresOnTimestamp: Date.now() + DAY_MS }),
  };
  const network = ports ? await claimNetwork() : SILENT_NETWORK;
  const byAddress = new Map();
  const faults = [];
  const servers = healthServers(({ machine }) => PORTS[portOf(machine)]);
  const everyMachine = () =>
    azure.sets.flatMap((set) =>
      set.group.live().map((machine) => ({ ...set.identity(machine), id: set.id + machine.id, machine })),
    );
  let syncing = Promise.resolve();
  const sync = () => {
    azure.now();
    if (ports) syncing = syncing.then(() => servers.sync(everyMachine()));
    return syncing;
  };

  const azure = {
    timeline,
    tls,
    subscription: SUBSCRIPTION,
    groupId: `/subscriptions/${SUBSCRIPTION}/resourceGroups/Acme-Prod`,
    state: 'azblob://devstoreaccount1/state',
    clock: { ...time, sleep: (ms) => time.sleep(ms).then(sync) },
    sets: [],
    images: [],
    managedImages: [],
    agentPools: [],
    secrets: [],
    autoscaleSettings: [],
    /** Virtual networks, security groups and system topics, as Resource Manager shows them. */
    resources: [],
    apps: [],
    operations: [],
    /** What Event Grid would deliver, in its own schema. */
    events: [],
    /** `{method, path, action, body, headers, status, at}` for each request. */
    calls: [],
    violations: [],
    allowed: [...ROLE.calls, ...ROLE.linked],
    denied: [],
    spend: throttle(timeline),
    addressFor(machine) {
      const address = addressIn(network, byAddress.size);
      byAddress.set(address, machine);
      return address;
    },
    /** Brings everything up to the clock. */
    now() {
      timeline.advanceTo(time.now());
      return timeline.now;
    },
    operation: () => azure.operations[azure.operations.push({ id: randomUUID(), status: 'InProgress' }) - 1],
    emit(subject, operationName) {
      const eventType = `Microsoft.Resources.Resource${operationName.endsWith('/write') ? 'Write' : 'Action'}Success`;
      const data = { operationName, resourceUri: subject, status: 'Succeeded' };
      azure.events.push({
        id: randomUUID(),
        eventType,
        subject,
        data,
        eventTime: new Date(timeline.now).toISOString(),
      });
    },

    galleryImage(name) {
      const image = new GalleryImage(
        azure,
        `${azure.groupId}/providers/Microsoft.Compute/galleries/images/images/${name}`,
      );
      azure.images.push(image);
      return image;
    },
    /**
     * A set that floats on a gallery image of its own, `set.image`, at version 1.0.0. Options: `size`, `mode` (Uniform or
     * Flexible), `bootMs`, `deleteMs`, `fixed` (its model names the version), `properties`, `tags`, `imageReference`.
     */
    scaleSet(name, { resourceGroup = 'Acme-Prod', fixed, ...options } = {}) {
      const image = options.image ?? azure.galleryImage(name);
      if (!options.image) image.publish('1.0.0', { publishedAt: azure.now() - 3 * DAY_MS });
      const id = `/subscriptions/${SUBSCRIPTION}/resourceGroups/${resourceGroup}/providers/Microsoft.Compute/virtualMachineScaleSets/${name}`;
      const imageReference = fixed ? { id: `${image.id}/versions/1.0.0` } : undefined;
      azure.sets.push(new ScaleSet(azure, id, { imageReference, ...options, image }));
      return azure.sets.at(-1);
    },
    /** The pool `apps` of a new cluster. Options: `size`, `bootMs`, `properties`, `kubeconfig`. */
    agentPool: (cluster, options) =>
      azure.agentPools[azure.agentPools.push(new AgentPool(azure, cluster, options)) - 1],

    /** The next `times` calls of an action get a `Refusal`; or with `'lost'`, take effect and get no answer. */
    fail: (action, how, times = 1) => faults.push({ action, how, times }),
    writes: (id) =>
      azure.calls.filter(
        ({ method, path }) => method !== 'GET' && `${path}/`.toLowerCase().startsWith(`${id.toLowerCase()}/`),
      ),
    /** What a probe of an address meets, without a socket. */
    portAt: (address) => portOf(byAddress.get(address)),

    async stop() {
      clearInterval(ticking);
      server.close().closeAllConnections();
      await syncing.then(() => servers.sync([]));
      await azurite?.stop();
      rmSync(folder, { recursive: true, force: true });
      if (azure.violations.length > 0) throw new Error(`Not Azure's API: ${[...new Set(azure.violations)].join('\n')}`);
    },
  };

  const route = routesOf(azure);
  function answer(request, call) {
    const { url, headers } = request;
    if (url.pathname === '/identity' && headers['x-identity-header'] === 'secret') {
      const resource = url.searchParams.get('resource');
      return {
        body: {
          access_token: tokenFor(resource),
          expires_on: String(Math.floor(Date.now() / 1000) + 86_400),
          resource,
        },
      };
    }
    azure.calls.push(call);
    const { action, answer } = route(call.method, url);
    call.action = action;
    const { aud } = JSON.parse(Buffer.from(headers.authorization?.split('.')[1] ?? 'e30', 'base64url'));
    if (aud !== (action ? 'https://management.azure.com' : 'https://vault.azure.net')) {
      throw new Refusal(401, 'InvalidAuthenticationTokenAudience', 'The access token has the wrong audience.');
    }
    const isDenied = (name) => !azure.allowed.some((one) => one === name || one === '*') || azure.denied.includes(name);
    const linked = action && !isDenied(action) && linkedActions(request.body).find(isDenied);
    if (linked) {
      const words = `The client has permission to perform action '${action}'; however, it does not have permission to perform action(s) '${linked}' on the linked scope(s).`;
      throw new Refusal(403, 'LinkedAuthorizationFailed', words);
    }
    if (action && isDenied(action)) {
      throw new Refusal(
        403,
        'AuthorizationFailed',
        `The client does not have authorization to perform action '${action}' over scope '${url.pathname}'.`,
      );
    }
    const fault = faults.find((one) => one.action === action && one.times-- > 0);
    if (fault?.how instanceof Refusal) throw fault.how;
    return { ...answer(request), lost: fault?.how === 'lost' };
  }

  const server = createServer(tls, async (incoming, response) => {
    const { method, headers } = incoming;
    const url = new URL(incoming.url, azure.url);
    const body = JSON.parse((await text(incoming)) || 'null');
    await sync();
    const call = { method, path: url.pathname, body, headers, at: timeline.now };
    let reply;
    try {
      reply = answer({ url, headers, body }, call);
    } catch (error) {
      if (!(error instanceof Refusal)) azure.violations.push(error.stack);
      reply = {
        status: error.status ?? 500,
        headers: error.headers,
        body: { error: { code: error.code, message: error.message } },
      };
    }
    call.status = reply.status ?? 200;
    if (reply.lost) return response.destroy();
    response
      .writeHead(call.status, { 'content-type': 'application/json', ...reply.headers })
      .end(JSON.stringify(reply.body));
  });
  server.keepAliveTimeout = 600_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');
  azure.url = `https://127.0.0.1:${server.address().port}`;
  const ticking = speed && setInterval(sync, 100);
  const azurite = storage ? await startAzurite(folder, tls, credential) : undefined;

  azure.env = {
    AZURE_RESOURCE_MANAGER_URL: azure.url,
    AZURE_STORAGE_SERVICE_ENDPOINT: azurite?.url ?? `${azure.url}/no-storage`,
    AZURE_SUBSCRIPTION_ID: SUBSCRIPTION,
    // The SDK's chain tries nothing else, and asks for a token here as it would in App Service.
    AZURE_TOKEN_CREDENTIALS: 'ManagedIdentityCredential',
    AZURE_CLIENT_ID: '9804dd59-eb33-4659-9a16-bb30094a01ef',
    IDENTITY_ENDPOINT: `${azure.url}/identity`,
    IDENTITY_HEADER: 'secret',
    NODE_EXTRA_CA_CERTS: tls.certPath,
    ...(speed > 1 && { RIG_CLOCK: time.shared, NODE_OPTIONS: `--import=${new URL('hurry.mjs', import.meta.url)}` }),
  };
  azure.options = { env: azure.env, credential: async () => credential, tlsOptions: { ca: tls.cert }, now: time.now };
  return azure;
}
