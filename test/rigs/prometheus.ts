import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { workspace } from './cli.ts';
import { until } from './kubernetes/control-plane.ts';
import { freePort } from './network.ts';
import { programs } from './programs.ts';

/** A real Prometheus that scrapes the lines of `metrics()` each second, until the test ends. Gives its URL. */
export async function startPrometheus(onTestFinished, metrics) {
  const target = createServer((_request, response) =>
    response.setHeader('content-type', 'text/plain').end(`${metrics()}\n`),
  );
  await once(target.listen(0, '127.0.0.1'), 'listening');
  const { write, folder } = workspace();
  const job = { job_name: 'shop', static_configs: [{ targets: [`127.0.0.1:${target.address().port}`] }] };
  write('prometheus.yml', { global: { scrape_interval: '1s' }, scrape_configs: [job] });
  const address = `127.0.0.1:${await freePort()}`;
  const flags = [`--web.listen-address=${address}`];
  const server = spawn(programs('prometheus')('prometheus'), flags, { cwd: folder, stdio: 'ignore' });
  onTestFinished(() => {
    server.kill('SIGKILL');
    target.close().closeAllConnections();
  });
  const url = `http://${address}`;
  const ask = async () => (await fetch(`${url}/api/v1/query?query=up==1`)).text();
  await until('a scrape', async () => (await ask().catch(() => '')).includes('shop'));
  return url;
}
