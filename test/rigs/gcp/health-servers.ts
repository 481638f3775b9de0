import { createServer } from 'node:http';
import { portOf } from '../../../src/simulator/machine.ts';

/** Keeps a server on port 10256 of each machine's own address, for as long as something would listen there. */
export function serveHealth(compute, catchUp) {
  const servers = new Map();
  const close = (machine) => {
    servers.get(machine).close().closeAllConnections();
    servers.delete(machine);
  };
  function sync() {
    catchUp();
    const listening = compute.machines().filter(({ machine }) => machine.booted && portOf(machine) !== 'refused');
    for (const machine of servers.keys()) if (!listening.some((one) => one.machine === machine)) close(machine);
    for (const { group, machine } of listening.filter((one) => !servers.has(one.machine))) {
      const server = createServer((_request, response) => {
        const healthy = portOf(machine) === 'ok';
        if (portOf(machine) !== 'silent') response.writeHead(healthy ? 200 : 503).end(JSON.stringify({ healthy }));
      });
      servers.set(machine, server.listen(10256, group.addressOf(machine)));
    }
  }
  const timer = setInterval(sync, 50);
  return {
    sync,
    stop() {
      clearInterval(timer);
      for (const machine of servers.keys()) close(machine);
    },
  };
}
