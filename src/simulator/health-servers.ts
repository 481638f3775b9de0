import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { portOf } from './machine.ts';
import type { World } from './world.ts';

export interface HealthServers {
  /** The port on 127.0.0.1 at which this machine serves its health. */
  portOf(machine: string): Promise<number>;
  close(): void;
}

/** A real HTTP server for each machine, which answers as kube-proxy on it would. */
export function serveHealth(world: World): HealthServers {
  const servers = new Map<string, Server>();
  const stop = (server: Server | undefined): void => {
    server?.close();
    server?.closeAllConnections();
  };
  const start = (id: string): Server =>
    createServer((_request, response) => {
      world.catchUp();
      const machine = world.group.machines.get(id);
      const state = machine ? portOf(machine) : 'silent';
      if (state === 'silent') return;
      response.writeHead(state === 'ok' ? 200 : 503, { 'content-type': 'application/json' });
      response.end(JSON.stringify({ healthy: state === 'ok', nodeEligible: true }));
    }).listen(0, '127.0.0.1');
  world.group.listeners.push({ gone: ({ id }) => stop(servers.get(id)) });

  return {
    async portOf(id) {
      const server = servers.get(id) ?? start(id);
      servers.set(id, server);
      if (!server.listening) await once(server, 'listening');
      const address = server.address();
      return typeof address === 'object' && address ? address.port : 0;
    },
    close: () => servers.forEach(stop),
  };
}
