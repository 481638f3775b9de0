import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { Group } from '../../../src/simulator/group.ts';
import { portOf } from '../../../src/simulator/machine.ts';
import { seeded } from '../../../src/simulator/random.ts';
import { Refusal } from './refusal.ts';
import { Roller } from './roller.ts';

const DAY_MS = 86_400_000;
const iso = (time) => new Date(time).toISOString();

/** A PATCH: what it omits stays, a list is replaced, and null clears. An image reference is one value. */
function merged(base, patch, key) {
  if (patch?.constructor !== Object || key === 'imageReference' || key === 'settings') return patch;
  const entries = Object.entries(patch).map(([name, value]) => [name, merged(base?.[name], value, name)]);
  return Object.fromEntries(
    Object.entries({ ...base, ...Object.fromEntries(entries) }).filter(([, one]) => one !== null),
  );
}

/** `4/3/2025 7:34:39 PM +00:00`. */
const tagTime = (time) =>
  `${new Date(time).toLocaleString('en-US', { timeZone: 'UTC' }).replace(',', '').replace(/\s/g, ' ')} +00:00`;

/** A scale set, whose VMs are the machines of the simulator's group. */
export class ScaleSet {
  etag = 1;
  /** VMs that Azure has found no room for. */
  husks = [];
  /** How many machines the region has room for, and how many the subscription's quota allows. */
  stock = Infinity;
  quota = Infinity;
  /** Deleted VMs that the capacity still counts. */
  lagging = 0;
  operations = [];
  /** The most VMs that it has had at once. */
  peak = 0;
  #identities = new Map();
  #serial = 0;

  constructor(azure, id, options) {
    const {
      size = 3,
      mode = 'Uniform',
      bootMs = 90_000,
      deleteMs = 20_000,
      image,
      imageReference,
      tags = {},
    } = options;
    Object.assign(this, { azure, id, image, options, tags, deleteMs, timeline: azure.timeline });
    this.name = id.split('/').at(-1);
    this.flexible = mode === 'Flexible';
    this.sku = 'Standard_D4s_v3';
    this.stamp = this.timeline.now - 2 * DAY_MS;
    const ipConfigurations = [
      {
        name: 'ip',
        properties: {
          subnet: { id: `${azure.groupId}/providers/Microsoft.Network/virtualNetworks/net/subnets/nodes` },
        },
      },
    ];
    const defaults = {
      orchestrationMode: mode,
      overprovision: this.flexible ? undefined : true,
      singlePlacementGroup: false,
      upgradePolicy: { mode: 'Manual' },
      virtualMachineProfile: {
        osProfile: { computerNamePrefix: this.name, adminUsername: 'ops', customData: 'b25l', secrets: [] },
        storageProfile: {
          imageReference: imageReference ?? { id: image.id },
          osDisk: { createOption: 'FromImage', diskSizeGB: 30 },
        },
        networkProfile: {
          networkInterfaceConfigurations: [{ name: 'nic', properties: { primary: true, ipConfigurations } }],
        },
      },
    };
    this.properties = merged(defaults, options.properties ?? {});
    this.group = new Group(this.timeline, seeded(1), {
      size,
      zones: ['1', '2', '3'],
      maximum: 1000,
      bootMs: () => bootMs,
      terminateMs: deleteMs,
      rebalances: false,
      scaleIn: 'newest',
    });
    Object.assign(this.group.versions[0], this.#launches());
    /** Machines that Azure chose to delete itself. */
    this.victims = [];
    this.group.listeners.push({
      changed: () => {
        this.peak = Math.max(this.peak, this.group.live().length);
      },
      leaving: (machine, why) => why === 'scaled-in' && this.victims.push(machine.id),
      gone: ({ id }) => this.#identities.delete(id),
    });
  }

  get profile() {
    return this.properties.virtualMachineProfile;
  }

  get capacity() {
    return this.group.desired + this.husks.length + this.lagging;
  }

  /** The image version of each live machine. */
  versions() {
    return this.group.live().map(({ image }) => image.name);
  }

  #launches() {
    const { profile, sku, stamp } = this;
    const { version, ...ids } = profile.storageProfile.imageReference;
    const named = version ?? Object.values(ids)[0].split(/\/versions\//i)[1];
    const { name, defect, afterMs } = this.image.launch(named) ?? {};
    const disk = JSON.stringify([name, sku, profile.osProfile.customData, profile.userData]);
    const broken = [profile.userData, profile.osProfile.customData].includes(btoa('broken'))
      ? 'answers-503'
      : undefined;
    return { name, defect: defect ?? broken, afterMs, deleted: !name, profile, sku, stamp, disk, tags: this.tags };
  }

  /** Makes the group launch what the model means now. */
  sync() {
    const launches = this.#launches();
    if (!isDeepStrictEqual(launches, this.group.image())) this.group.publish(launches);
  }

  reimage(machine) {
    const image = this.group.image();
    const { bootMs = 90_000 } = this.options;
    Object.assign(machine, { image, state: 'starting', booted: false, defect: undefined, reimaged: true });
    const later = (ms, change) =>
      this.timeline.after(
        ms,
        () => machine.image === image && machine.state !== 'leaving' && Object.assign(machine, change),
      );
    later(bootMs / 3, { state: 'running' });
    later(bootMs + (image.afterMs ?? 0), { defect: image.defect });
    later(bootMs, { booted: true });
    return machine;
  }

  #operation(kind, ms, action, error) {
    const operation = this.azure.operation();
    this.operations.push(Object.assign(operation, { kind }));
    this.timeline.after(ms, () => {
      this.operations = this.operations.filter((other) => other !== operation);
      if (operation.status !== 'InProgress') return;
      Object.assign(operation, { status: error ? 'Failed' : 'Succeeded', error });
      if (!error) this.azure.emit(this.id, `Microsoft.Compute/virtualMachineScaleSets/${action}`);
    });
    return operation;
  }

  #refuseWhileDeleting() {
    if (!this.operations.some(({ kind }) => kind === 'delete')) return;
    throw new Refusal(
      409,
      'OperationNotAllowed',
      'Operation is not allowed while another operation deletes instances.',
    );
  }

  /** A PATCH, by us or by the owner. */
  patch({ sku = {}, tags, properties = {} }, ifMatch) {
    this.azure.now();
    if (ifMatch && ifMatch !== `"${this.etag}"`)
      throw new Refusal(412, 'PreconditionFailed', 'The ETag does not match.');
    this.#refuseWhileDeleting();
    const { capacity = this.capacity, name = this.sku } = sku;
    if (capacity > Math.max(this.quota, this.capacity)) {
      const words = `Operation could not be completed as it results in exceeding approved standardDSv3Family Cores quota. Current Limit: ${this.quota * 4}.`;
      throw new Refusal(409, 'OperationNotAllowed', words);
    }
    const next = merged(this.properties, properties);
    const { imageReference, osDisk } = properties.virtualMachineProfile?.storageProfile ?? {};
    // Seen in 2020 and 2021 (azure-rest-api-specs#13164). An owner's tool sends the disks along, as Terraform does.
    if (imageReference && !osDisk && ifMatch)
      next.virtualMachineProfile.storageProfile.osDisk = { createOption: 'FromImage' };
    const { mode, rollingUpgradePolicy } = next.upgradePolicy;
    const { extensionProfile, networkProfile } = next.virtualMachineProfile;
    const watched =
      networkProfile.healthProbe ||
      extensionProfile?.extensions?.some(({ properties }) => /^ApplicationHealth/.test(properties.type));
    if ((mode === 'Rolling' || next.automaticRepairsPolicy?.enabled) && !watched) {
      throw new Refusal(400, 'BadRequest', 'A health probe or health extension was not provided.');
    }
    if (rollingUpgradePolicy?.maxSurge && (next.overprovision ?? !this.flexible))
      throw new Refusal(400, 'BadRequest', 'MaxSurge needs overprovision off.');

    const changed = name !== this.sku || !isDeepStrictEqual(next.virtualMachineProfile, this.profile);
    if (changed) this.stamp = Math.max(this.timeline.now, this.stamp + 1000);
    Object.assign(this, { properties: next, sku: name, tags: tags ?? this.tags, etag: this.etag + 1 });
    this.sync();
    for (const earlier of this.operations) {
      Object.assign(earlier, { status: 'Canceled', error: { code: 'OperationPreempted', message: 'Preempted.' } });
    }
    const grows = capacity - this.capacity;
    const unmet = Math.min(Math.max(0, grows), Math.max(0, this.group.desired + grows - this.stock));
    for (let count = 0; count < unmet; count++) {
      this.husks.push({
        id: randomUUID(),
        zone: '1',
        image: this.group.image(),
        launchedAt: this.timeline.now,
        husk: true,
      });
    }
    this.group.resize(this.group.desired + grows - unmet);
    if (
      mode === 'Rolling' &&
      sku.capacity === undefined &&
      this.group.live().some(({ image }) => image.stamp !== this.stamp)
    )
      this.roll();
    const error = unmet > 0 ? { code: 'AllocationFailed', message: ALLOCATION } : undefined;
    return this.#operation('update', grows > 0 ? (this.options.bootMs ?? 90_000) / 2 : 3000, 'write', error);
  }

  /** An update that leaves the profile as it is may move its time all the same, as azure-cli's recordings show. */
  touch() {
    this.stamp = Math.max(this.azure.now(), this.stamp + 1000);
    this.sync();
  }

  /** Gives it an autoscale setting, which brings the capacity within its limits every minute. */
  autoscale({ minimum, maximum, rules = [] }) {
    const capacity = { minimum: `${minimum}`, maximum: `${maximum}`, default: `${minimum}` };
    const setting = {
      id: `${this.azure.groupId}/providers/Microsoft.Insights/autoscalesettings/${this.name}-hold`,
      name: `${this.name}-hold`,
      properties: { enabled: true, targetResourceUri: this.id, profiles: [{ name: 'default', capacity, rules }] },
    };
    const beat = () => {
      const wanted = Math.max(minimum, Math.min(maximum, this.group.desired));
      if (setting.properties.enabled && wanted !== this.group.desired) this.group.resize(wanted);
      this.timeline.after(60_000, beat);
    };
    this.azure.autoscaleSettings.push(setting);
    beat();
    return setting;
  }

  /** The owner's change to the VM profile. */
  change(virtualMachineProfile, more) {
    return this.patch({ ...more, properties: { virtualMachineProfile } });
  }

  deleteInstances(instanceIds) {
    this.#refuseWhileDeleting();
    const named = instanceIds.map((id) => this.machines().find((machine) => this.identity(machine).instanceId === id));
    if (named.includes(undefined))
      throw new Refusal(400, 'InvalidParameter', 'The provided instanceId is not an active VM instanceId.');
    const { failsDeletion } = this;
    this.failsDeletion = undefined;
    this.etag += 1;
    if (failsDeletion) return this.#operation('delete', this.deleteMs, 'delete/action', failsDeletion);
    this.husks = this.husks.filter((husk) => !named.includes(husk));
    this.sync();
    this.group.remove(
      named.filter(({ husk }) => !husk),
      'deleted',
      true,
    );
    // The capacity drops only when the operation ends, a little after the VMs have gone.
    const lag = this.options.capacityLags === false ? 0 : named.length;
    this.lagging += lag;
    this.timeline.after(this.deleteMs + 4000, () => {
      this.lagging -= lag;
    });
    return this.#operation('delete', this.deleteMs + 4000, 'delete/action');
  }

  roll() {
    if (this.roller?.active) throw new Refusal(409, 'OperationNotAllowed', 'A rolling upgrade is in progress.');
    this.sync();
    const {
      maxBatchInstancePercent = 20,
      maxSurge,
      pauseTimeBetweenBatches = 'PT0S',
    } = this.properties.upgradePolicy.rollingUpgradePolicy ?? {};
    this.roller = new Roller(this, {
      batch: Math.max(1, Math.floor((this.group.desired * maxBatchInstancePercent) / 100)),
      surge: maxSurge ? 'replace' : undefined,
      pauseMs: Number(/(\d+)S/.exec(pauseTimeBetweenBatches)?.[1] ?? 0) * 1000,
      accepts: (machine) => portOf(machine) === 'ok',
    });
    return this.#operation('upgrade', 3000, 'osRollingUpgrade/action');
  }

  cancel() {
    if (this.roller?.state !== 'running')
      throw new Refusal(409, 'OperationNotAllowed', 'There is no ongoing Rolling Upgrade to cancel.');
    this.roller.state = 'stopping';
    return this.#operation('cancel', 3000, 'rollingUpgrades/action');
  }

  rollingStatus() {
    if (!this.roller) throw new Refusal(404, 'NotFound', 'The entity was not found in this Azure location.');
    const { state, startedAt, done } = this.roller;
    const code = { cancelled: 'Cancelled', completed: 'Completed', faulted: 'Faulted' }[state] ?? 'RollingForward';
    const lastAction = state === 'stopping' || state === 'cancelled' ? 'Cancel' : 'Start';
    const message = 'Rolling Upgrade failed after exceeding the MaxUnhealthyUpgradedInstancePercent value.';
    const properties = {
      runningStatus: { code, lastAction, startTime: iso(startedAt) },
      progress: { successfulInstanceCount: done, pendingInstanceCount: this.roller.pending().length },
      error:
        code === 'Faulted'
          ? { code: 'MaxUnhealthyUpgradedInstancePercentExceededInRollingUpgrade', message }
          : undefined,
    };
    return { location: 'westeurope', properties };
  }

  machines() {
    return [...this.group.machines.values(), ...this.husks];
  }

  /** A Uniform set gives a new VM the lowest instance ID that is free. */
  identity(machine) {
    if (!this.#identities.has(machine.id)) {
      const vmId = randomUUID();
      const taken = new Set([...this.#identities.values()].map(({ instanceId }) => instanceId));
      let number = 0;
      while (taken.has(String(number))) number++;
      const name = `${this.name}_${this.flexible ? randomUUID().slice(0, 8) : number}`;
      const id = this.flexible
        ? this.id.replace(/virtualMachineScaleSets\/.*/, `virtualMachines/${name}`)
        : `${this.id}/virtualMachines/${number}`;
      const host = `${this.name}${(this.#serial++).toString(36).padStart(6, '0')}`;
      const instanceId = this.flexible ? name : String(number);
      this.#identities.set(machine.id, { vmId, name, id, host, instanceId, address: this.azure.addressFor(machine) });
    }
    return this.#identities.get(machine.id);
  }

  /** For the Kubernetes rig's `follow`. The cloud provider writes the resource group in lower case. */
  nodes() {
    this.azure.now();
    const joined = this.group
      .live()
      .filter(({ booted, reimaged, defect }) => (booted || reimaged) && defect !== 'never-joins');
    return joined.map((machine) => {
      const { id, host, address } = this.identity(machine);
      const providerId = `azure://${id.replace(/(?<=resourceGroups\/)[^/]+/, (group) => group.toLowerCase())}`;
      return { name: host, providerId, address, zone: `westeurope-${machine.zone}` };
    });
  }

  resource(withUserData) {
    const { customData: _secret, ...osProfile } = this.profile.osProfile;
    const userData = withUserData ? this.profile.userData : undefined;
    const updating = this.operations.some(({ status }) => status === 'InProgress') || this.roller?.active;
    return {
      id: this.id,
      name: this.name,
      location: 'westeurope',
      etag: `"${this.etag}"`,
      tags: this.tags,
      zones: this.group.zones,
      sku: { name: this.sku, tier: 'Standard', capacity: this.capacity },
      properties: {
        ...this.properties,
        provisioningState: updating ? 'Updating' : 'Succeeded',
        virtualMachineProfile: { ...this.profile, osProfile, userData, timeCreated: iso(this.stamp) },
      },
    };
  }

  /** A test sets `deallocated`, `protected`, `attached` or `lastOperationFailed` on a machine. */
  vm(machine, withView) {
    const { id, name, vmId, host, instanceId } = this.identity(machine);
    const { image, husk, state } = machine;
    const provisioningState =
      husk || machine.lastOperationFailed
        ? 'Failed'
        : ({ starting: machine.reimaged ? 'Updating' : 'Creating', leaving: 'Deleting' }[state] ?? 'Succeeded');
    const power = machine.deallocated ? 'deallocated' : state === 'starting' ? 'starting' : 'running';
    const statuses = [
      provisioningState === 'Failed'
        ? { code: 'ProvisioningState/failed/AllocationFailed', level: 'Error', message: ALLOCATION }
        : { code: `ProvisioningState/${provisioningState.toLowerCase()}` },
      ...(husk ? [] : [{ code: `PowerState/${power}` }]),
    ];
    const vmHealth = image.profile.extensionProfile && {
      status: { code: `HealthState/${portOf(machine) === 'ok' ? 'healthy' : 'unhealthy'}` },
    };
    const exactVersion = this.options.exactVersion === false ? undefined : image.name;
    const properties = {
      vmId,
      provisioningState,
      timeCreated: iso(machine.launchedAt),
      osProfile: { computerName: host },
      hardwareProfile: { vmSize: image.sku },
      storageProfile: { imageReference: { ...image.profile.storageProfile.imageReference, exactVersion } },
      instanceView: withView ? { statuses, vmHealth } : undefined,
    };
    const common = { id, name, location: 'westeurope', zones: [machine.zone] };
    if (this.flexible) {
      const own = { virtualMachineScaleSet: { id: this.id }, priority: image.profile.priority };
      if (machine.attached) return { ...common, name: 'pet', properties: { ...properties, ...own } };
      return {
        ...common,
        tags: { VirtualMachineProfileTimeCreated: tagTime(image.stamp) },
        properties: { ...properties, ...own },
      };
    }
    const own = {
      latestModelApplied: image.stamp === this.stamp,
      protectionPolicy: machine.protected ? { protectFromScaleIn: true } : undefined,
    };
    return { ...common, instanceId, tags: this.tags, sku: { name: image.sku }, properties: { ...properties, ...own } };
  }

  interfaces() {
    return [...this.group.machines.values()].map((machine) => {
      const { id, address } = this.identity(machine);
      const ipConfigurations = [{ name: 'ip', properties: { primary: true, privateIPAddress: address } }];
      return { properties: { primary: true, virtualMachine: { id: id.toUpperCase() }, ipConfigurations } };
    });
  }
}

const ALLOCATION = 'Allocation failed. We do not have sufficient capacity for the requested VM size in this zone.';
