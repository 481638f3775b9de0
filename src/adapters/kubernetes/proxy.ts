import { BlockList, isIP } from 'node:net';
import type { Env } from '../../ports/env.ts';

// The environment's proxy, by the rules of Go's HTTP client, and so of kubectl. Node's libraries know no ranges in NO_PROXY.

function isInRange(host: string, range: string): boolean {
  const [, address = '', bits] = /^(.+)\/(\d+)$/.exec(range) ?? [];
  const version = isIP(address);
  if (version === 0 || version !== isIP(host) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(address, Number(bits), family);
  return list.check(host, family);
}

/** `shop.test` covers that name and all below it, and `.shop.test` only those below. */
function covers(entry: string, host: string, port: string): boolean {
  if (entry === '*' || entry === host || isInRange(host, entry)) return true;
  const [, name = '', onlyPort = port] = /^\*?\[?(.*?)\]?(?::(\d+))?$/.exec(entry) ?? [];
  if (name === '' || onlyPort !== port) return false;
  return name === host || host.endsWith(name.startsWith('.') ? name : `.${name}`);
}

export function proxyFor(server: string, env: Env): string | undefined {
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const url = new URL(server);
  const secure = url.protocol === 'https:';
  const proxy = read(secure ? 'HTTPS_PROXY' : 'HTTP_PROXY');
  const host = url.hostname.replace(/^\[|\]$/g, '');
  const port = url.port || (secure ? '443' : '80');
  const exempt = ['localhost', '127.0.0.0/8', '::1', ...read('NO_PROXY').toLowerCase().split(',')];
  if (!proxy || exempt.some((entry) => covers(entry.trim(), host, port))) return undefined;
  return proxy.includes('://') ? proxy : `http://${proxy}`;
}
