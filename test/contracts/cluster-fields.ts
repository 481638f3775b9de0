import { readFileSync } from 'node:fs';

const MODEL = readFileSync(new URL('../../src/rollout/model/cluster.ts', import.meta.url), 'utf8');

/** By the name of an interface of the model, the source of each member's type, inherited ones included. */
const INTERFACES = new Map();
for (const [, name, parent, body] of MODEL.matchAll(/^export interface (\w+)(?: extends (\w+))? \{$(.*?)^\}/gms)) {
  const own = [...body.matchAll(/^ {2}readonly (\w+)\??: (.*);$/gm)].map(([, member, type]) => [member, type]);
  INTERFACES.set(name, { ...INTERFACES.get(parent), ...Object.fromEntries(own) });
}

/** What each read gives, inside whatever maps and lists. */
const GIVES = { nodes: 'ClusterView', pods: 'Pod', peers: 'Peer', workloads: 'Workload', localVolumes: 'LocalVolume' };

const interfaceIn = (type) => type.match(/\w+/g).find((word) => INTERFACES.has(word));

function fieldsOf(name) {
  return Object.entries(INTERFACES.get(name)).flatMap(([member, type]) => [
    `${name}.${member}`,
    ...(interfaceIn(type) ? fieldsOf(interfaceIn(type)) : []),
  ]);
}

/** A constant `false`, `0` or `[]` satisfies the compiler, and tells the core nothing. */
function isFilled(value) {
  return typeof value === 'object' ? (value.size ?? Object.keys(value).length) > 0 : Boolean(value);
}

/** Notes which of the model's fields a `Cluster` has ever filled. */
export function fieldRecorder() {
  const unfilled = new Set(Object.values(GIVES).flatMap(fieldsOf));

  function note(name, value) {
    if (value instanceof Map || Array.isArray(value)) {
      for (const item of value.values()) note(name, item);
      return;
    }
    for (const [member, type] of Object.entries(INTERFACES.get(name))) {
      if (!isFilled(value?.[member])) continue;
      unfilled.delete(`${name}.${member}`);
      if (interfaceIn(type)) note(interfaceIn(type), value[member]);
    }
  }

  const noting = (cluster, [method, name]) => [
    method,
    async (...args) => {
      const answer = await cluster[method](...args);
      note(name, answer);
      return answer;
    },
  ];
  return {
    declared: unfilled.size,
    unfilled: () => [...unfilled].sort(),
    watch: (cluster) => ({
      ...cluster,
      ...Object.fromEntries(Object.entries(GIVES).map((read) => noting(cluster, read))),
    }),
  };
}
