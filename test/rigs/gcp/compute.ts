import { addressIn } from '../network.ts';
import { ApiError, notFound, paged } from './front.ts';
import { lastOf, linkTo, ManagedGroup, merged, pathIn } from './managed-group.ts';
import { checkKind, toMakeTemplate, toPatchGroup } from './needs.ts';

const UUID = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/;

const at = (pattern) => new RegExp(`^/compute/v1/${pattern}$`);
const PLACE = 'projects/[^/]+/(?:global|regions/[^/]+|zones/[^/]+)';
const GROUP = `(${PLACE}/instanceGroupManagers/[^/]+)`;
const operationPermission = (_call, path) =>
  `compute.${{ global: 'global', regions: 'region', zones: 'zone' }[path.split('/')[2]]}Operations.get`;

function filtered(items, filter) {
  if (!filter) return items;
  const [, field, pattern] = /^(\w+) eq "(.*)"$/.exec(filter);
  return items.filter((item) => new RegExp(`^(?:${pattern})$`).test(item[field]));
}

/** Compute Engine: one project's images, templates, groups and operations. */
export class Compute {
  images = new Map();
  templates = new Map();
  groups = new Map();
  healthChecks = new Map();
  operations = new Map();
  firewalls = [];
  subnetworks = [];
  /** How long after its boot a machine passes a target pool's health check. */
  balancerMs = 0;
  #defects = new Map();
  #requests = new Map();
  #count = 0;

  constructor(timeline, { project, network, operationMs, pageSize }) {
    Object.assign(this, { timeline, project, network, operationMs, pageSize });
  }

  nextNumber = () => ++this.#count;
  addressOf = (number) => addressIn(this.network, number);
  /** Later than the last, though the clock may not have moved. */
  #timestamp = (agoMs = 0) => new Date(this.timeline.now - agoMs - 1000 + (this.nextNumber() % 1000)).toISOString();

  find(collection, path) {
    const found = this[collection].get(path);
    if (!found) throw notFound(path);
    return found;
  }

  /** `defect` and `afterMs` are the simulator's. Gives the path. */
  addImage(name, { defect, afterMs, agoMs, ...fields } = {}) {
    const path = `projects/${this.project}/global/images/${name}`;
    const creationTimestamp = this.#timestamp(agoMs);
    this.images.set(path, { name, selfLink: linkTo(path), status: 'READY', creationTimestamp, ...fields });
    this.#defects.set(path, { defect, afterMs });
    return path;
  }

  #insertTemplate(path, { properties, description }) {
    const metadata = { ...properties.metadata, kind: 'compute#metadata', fingerprint: btoa(path) };
    const fields = { name: lastOf(path), selfLink: linkTo(path), creationTimestamp: this.#timestamp(), description };
    this.templates.set(path, { ...fields, properties: { ...properties, metadata } });
    return path;
  }

  addTemplate(name, sourceImage, { scope = 'global', ...more } = {}) {
    const properties = {
      machineType: 'e2-small',
      disks: [{ kind: 'compute#attachedDisk', boot: true, autoDelete: true, initializeParams: { sourceImage } }],
      networkInterfaces: [{ network: linkTo(`projects/${this.project}/global/networks/default`) }],
      metadata: { items: [{ key: 'startup-script', value: 'join --token hunter2' }] },
    };
    const path = `projects/${this.project}/${scope}/instanceTemplates/${name}`;
    return this.#insertTemplate(path, { properties: merged(properties, more) });
  }

  addGroup(options) {
    const group = new ManagedGroup(this, options);
    this.groups.set(options.path, group);
    return group;
  }

  #image(path) {
    const family = /\/family\/(.+)$/.exec(path)?.[1];
    if (!family) return this.find('images', path);
    const usable = [...this.images.values()].filter((one) => one.family === family && !one.deprecated);
    const [newest] = usable.sort((a, b) => b.creationTimestamp.localeCompare(a.creationTimestamp));
    if (!newest) throw notFound(path);
    return newest;
  }

  /** What a group's version launches now, as the simulator's image. */
  launchOf({ name: version, instanceTemplate }) {
    const template = pathIn(instanceTemplate);
    const written = pathIn(this.find('templates', template).properties.disks[0].initializeParams.sourceImage);
    const source = written.includes('/family/') ? pathIn(this.#image(written).selfLink) : written;
    return { name: source, source, template, version, deleted: !this.images.has(source), ...this.#defects.get(source) };
  }

  /** Every machine, with its group. */
  /** `{group, machine}` of those that a group has let go. They run on. */
  abandoned = [];

  machines() {
    return [...this.groups.values()].flatMap((group) =>
      [...group.sim.machines.values()].map((machine) => ({ group, machine })),
    );
  }

  /** `check` throws for a bad request, or gives what the operation does when its time has come. */
  #operate({ query, failsLater }, target, check) {
    if (query.requestId && !UUID.test(query.requestId)) throw new ApiError(400, 'invalid', 'requestId is no UUID.');
    if (this.#requests.has(query.requestId)) return this.#requests.get(query.requestId).fields;
    if ([...this.operations.values()].some((one) => one.target === target && one.fields.status !== 'DONE'))
      throw new ApiError(400, 'resourceNotReady', `The resource '${target}' is not ready`);
    const effect = check();
    const path = `${new RegExp(PLACE).exec(target)[0]}/operations/operation-${this.nextNumber()}`;
    const fields = { name: lastOf(path), selfLink: linkTo(path), targetLink: linkTo(target), status: 'RUNNING' };
    const end = () => {
      if (fields.status === 'DONE') return;
      fields.status = 'DONE';
      if (!failsLater) return effect();
      const { status, ...error } = failsLater;
      Object.assign(fields, { httpErrorStatusCode: status, error: { errors: [error] } });
    };
    const operation = { target, fields, end, due: this.timeline.now + this.operationMs };
    this.operations.set(path, operation);
    if (query.requestId) this.#requests.set(query.requestId, operation);
    this.timeline.after(this.operationMs, end);
    return fields;
  }

  /** A wait is over at once. It sees the end of an operation that has at most three seconds to go. */
  #wait(path) {
    const operation = this.find('operations', path);
    if (operation.due - this.timeline.now <= 3000) operation.end();
    return operation.fields;
  }

  #inZone(zone, query, describe) {
    const here = [...this.machines(), ...this.abandoned].filter(({ machine }) => machine.zone === zone);
    const items = here.map(({ group, machine }) => {
      const disk = linkTo(group.instancePath(machine).replace('/instances/', '/disks/'));
      return { name: group.nameOf(machine), ...describe(group, machine, disk) };
    });
    return paged(filtered(items, query.filter), query, 'items', this.pageSize);
  }

  #insert(call, collection, path, add) {
    return this.#operate(call, path, () => {
      if (this[collection].has(path)) throw new ApiError(409, 'alreadyExists', `The resource '${path}' already exists`);
      return add;
    });
  }

  get routes() {
    const group = (path) => this.find('groups', path);
    const change = (check) => (call, path) => this.#operate(call, path, () => check(group(path), call));
    const scaled = (path) => group(path.replace('autoscalers', 'instanceGroupManagers'));
    const toPatch = ({ body }, path) =>
      toPatchGroup(
        { ...group(path).fields, ...body },
        body.versions && this.find('templates', pathIn(body.versions[0].instanceTemplate)),
      );
    const members = ({ query }, path) => {
      const size = group(path).fields.listManagedInstancesResults === 'PAGINATED' ? this.pageSize : Infinity;
      return paged(group(path).members(), query, 'managedInstances', size);
    };
    const healthInPool = ({ body: { instance } }, path) => {
      const isThere = ({ group, machine }) =>
        group.fields.targetPools?.includes(linkTo(path)) && pathIn(instance) === group.instancePath(machine);
      const { machine } = this.machines().find(isThere) ?? {};
      if (!machine) throw new ApiError(400, 'invalid', `${instance} is not a member of ${path}.`);
      const passes =
        machine.booted &&
        machine.defect !== 'out-of-balancer' &&
        this.timeline.now >= (machine.bootedAt ?? 0) + this.balancerMs;
      return { healthStatus: [{ instance, healthState: passes ? 'HEALTHY' : 'UNHEALTHY' }] };
    };
    const everyGroup = ({ query }) => {
      const { groups = [], nextPageToken } = paged([...this.groups.values()], query, 'groups', this.pageSize);
      const items = {};
      for (const one of groups) {
        const scope = one.path.split('/').slice(2, 4).join('/');
        items[scope] = { instanceGroupManagers: [...(items[scope]?.instanceGroupManagers ?? []), one.describe()] };
      }
      return { items, nextPageToken };
    };
    const templatesIn = ({ query }, scope) => {
      const found = [...this.templates].flatMap(([path, template]) => (path.startsWith(`${scope}/`) ? [template] : []));
      return paged(found, query, 'items', this.pageSize);
    };
    const instance = (owner, machine, source) => ({
      id: owner.idOf(machine),
      creationTimestamp: new Date(machine.launchedAt).toISOString(),
      networkInterfaces: [{ networkIP: owner.addressOf(machine) }],
      disks: [{ boot: true, source }],
    });
    const disk = (_owner, machine, selfLink) => ({ selfLink, sourceImage: linkTo(machine.image.source) });
    const patchAutoscaler = (call, place) => {
      const path = `${place}/autoscalers/${call.query.autoscaler}`;
      return this.#operate(call, path, () => scaled(path).patchAutoscaler(call.body));
    };
    const insertTemplate = (call, parent) => {
      const path = `${parent}/${call.body.name}`;
      return this.#insert(call, 'templates', path, () => this.#insertTemplate(path, call.body));
    };
    const insertCheck = (call, parent) => {
      const path = `${parent}/${call.body.name}`;
      return this.#insert(call, 'healthChecks', path, () => this.healthChecks.set(path, call.body));
    };
    const images = ({ query }) =>
      paged(filtered([...this.images.values()], query.filter), query, 'items', this.pageSize);
    const machineAt = (path) => {
      const found = [...this.machines(), ...this.abandoned].find(
        ({ group, machine }) => group.instancePath(machine) === path,
      );
      if (found) return found;
      throw new ApiError(404, 'notFound', `The resource '${path}' was not found`);
    };
    const serialPort = ({ query }, path) => ({
      contents: `${'[    0.1] booting\n'.repeat(3000)}${machineAt(path).machine.defect ?? 'login:'}\n`.slice(
        Number(query.start ?? 0),
      ),
    });
    const abandon = (owner, { body }) => {
      const going = body.instances.map((link) => machineAt(pathIn(link)));
      return () => {
        this.abandoned.push(...going);
        owner.sim.remove(
          going.map(({ machine }) => machine),
          'detached',
          true,
        );
      };
    };
    const deleteInstance = (call, path) =>
      this.#operate(call, path, () => {
        const found = machineAt(path);
        return () => {
          this.abandoned = this.abandoned.filter((one) => one !== found);
          if (found.group.sim.live().includes(found.machine))
            found.group.sim.remove([found.machine], 'reclaimed', false);
        };
      });
    const update = 'compute.instanceGroupManagers.update';
    // biome-ignore format: a table
    return [
      ['GET', at(GROUP), 'compute.instanceGroupManagers.get', (_call, path) => group(path).describe()],
      ['PATCH', at(GROUP), toPatch, change((one, { body }) => one.patch(body))],
      ['POST', at(`${GROUP}/resize`), update, change((one, { query }) => one.resize(Number(query.size)))],
      ['POST', at(`${GROUP}/deleteInstances`), update, change((one, { body }) => one.deleteInstances(body))],
      ['POST', at(`${GROUP}/abandonInstances`), update, change(abandon)],
      ['GET', at(`(${PLACE}/instances/[^/]+)/serialPort`), 'compute.instances.getSerialPortOutput', serialPort],
      ['DELETE', at(`(${PLACE}/instances/[^/]+)`), 'compute.instances.delete', deleteInstance],
      ['POST', at(`${GROUP}/listManagedInstances`), 'compute.instanceGroupManagers.get', members],
      ['POST', at(`(${PLACE}/targetPools/[^/]+)/getHealth`), 'compute.targetPools.get', healthInPool],
      ['GET', at('projects/[^/]+/aggregated/instanceGroupManagers'), 'compute.instanceGroupManagers.list', everyGroup],
      ['GET', at('projects/[^/]+/aggregated/subnetworks'), 'compute.subnetworks.list', () => ({ items: { 'regions/all': { subnetworks: this.subnetworks } } })],
      ['GET', at('projects/[^/]+'), 'compute.projects.get', () => ({ defaultServiceAccount: '123456789-compute@developer.gserviceaccount.com' })],
      ['GET', at('projects/[^/]+/zones/([^/]+)/instances'), 'compute.instances.list', ({ query }, zone) => this.#inZone(zone, query, instance)],
      ['GET', at('projects/[^/]+/zones/([^/]+)/disks'), 'compute.disks.list', ({ query }, zone) => this.#inZone(zone, query, disk)],
      ['GET', at(`(${PLACE}/autoscalers/[^/]+)`), 'compute.autoscalers.get', (_call, path) => ({ selfLink: linkTo(path), ...scaled(path).autoscaler.fields })],
      ['PATCH', at(`(${PLACE})/autoscalers`), ['compute.autoscalers.update', 'compute.instanceGroupManagers.use'], patchAutoscaler],
      ['GET', at(`(${PLACE}/instanceTemplates/[^/]+)`), 'compute.instanceTemplates.get', (_call, path) => this.find('templates', path)],
      ['GET', at(`(${PLACE}/instanceTemplates)`), 'compute.instanceTemplates.list', templatesIn],
      ['POST', at(`(${PLACE}/instanceTemplates)`), ({ body }) => toMakeTemplate(body.properties), insertTemplate],
      ['GET', at(`(${PLACE}/images/family/[^/]+)`), 'compute.images.getFromFamily', (_call, path) => this.#image(path)],
      ['GET', at(`(${PLACE}/images/[^/]+)`), 'compute.images.get', (_call, path) => this.#image(path)],
      ['GET', at(`${PLACE}/images`), 'compute.images.list', images],
      ['GET', at(`(${PLACE}/(?:health|httpHealth)Checks/[^/]+)`), (_call, path) => `${checkKind(path)}.get`, (_call, path) => this.find('healthChecks', path)],
      ['POST', at(`(${PLACE}/healthChecks)`), 'compute.healthChecks.create', insertCheck],
      ['GET', at(`${PLACE}/networks/[^/]+/getEffectiveFirewalls`), 'compute.networks.getEffectiveFirewalls', () => ({ firewalls: this.firewalls })],
      ['GET', at(`(${PLACE}/operations/[^/]+)`), operationPermission, (_call, path) => this.find('operations', path).fields],
      ['POST', at(`(${PLACE}/operations/[^/]+)/wait`), operationPermission, (_call, path) => this.#wait(path)],
    ];
  }
}
