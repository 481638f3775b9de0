import { Group, spread } from '../../../src/simulator/group.ts';
import { portOf } from '../../../src/simulator/machine.ts';
import { seeded } from '../../../src/simulator/random.ts';
import { ApiError } from './front.ts';

export const linkTo = (path) => `https://www.googleapis.com/compute/v1/${path}`;
export const pathIn = (link) => link.slice(link.indexOf('projects/'));
export const lastOf = (link) => link.split('/').at(-1);

const BEAT_MS = 5000;
const STABILIZATION_MS = 600_000;
const invalid = (message) => new ApiError(400, 'invalid', message);

export function merged(base, patch) {
  if (patch?.constructor !== Object) return patch;
  const result = { ...base };
  for (const [key, value] of Object.entries(patch)) {
    if (value === null) delete result[key];
    else result[key] = merged(result[key], value);
  }
  return result;
}

/** A managed instance group: the simulator's group of machines, with Google's words and rules around it. */
export class ManagedGroup {
  /** Why each machine left, by its name. */
  departures = new Map();
  /** Machines above the target size, which the updater has added. */
  extra = 0;
  revision = 1;
  /** Why a launch beyond `sim.quota` fails. */
  shortage = { code: 'QUOTA_EXCEEDED', message: "Quota 'CPUS' exceeded.  Limit: 24.0 in region us-central1." };
  #numbers = new WeakMap();

  constructor(compute, { path, template, size, zones, autoscaler, bootMs, firstZones, ...fields }) {
    Object.assign(this, { compute, path, name: lastOf(path), regional: path.includes('/regions/') });
    const { timeline } = compute;
    const each = { fixed: zones.length };
    const updatePolicy = { type: 'OPPORTUNISTIC', minimalAction: 'REPLACE', maxSurge: each, maxUnavailable: each };
    if (this.regional) updatePolicy.instanceRedistributionType = 'PROACTIVE';
    this.fields = merged({ versions: [{ instanceTemplate: linkTo(template) }], updatePolicy }, fields);
    const launch = () => compute.launchOf(this.fields.versions[0]);
    const Machines = class extends Group {
      image() {
        return launch();
      }
    };
    const rebalances = this.#redistributes() && (!autoscaler || autoscaler.policy?.mode === 'OFF');
    const options = { size, zones, firstZones, rebalances, bootMs: () => bootMs, terminateMs: bootMs / 3 };
    this.sim = new Machines(timeline, seeded(compute.groups.size + 1), options);
    this.sim.listeners.push({ leaving: (machine, why) => this.departures.set(this.nameOf(machine), why) });
    this.autoscaler = autoscaler && {
      load: size,
      calmSince: timeline.now,
      ...autoscaler,
      fields: {
        description: 'By CPU',
        autoscalingPolicy: { mode: 'ON', minNumReplicas: 1, maxNumReplicas: 20, ...autoscaler.policy },
      },
    };
    const beat = () => {
      this.#autoscale();
      if (this.fields.updatePolicy.type === 'PROACTIVE')
        this.roll(this.#limit('maxSurge'), this.#limit('maxUnavailable'));
      else if (!this.driven) this.dropExtra();
      timeline.after(Math.min(BEAT_MS, bootMs), beat);
    };
    timeline.after(0, beat);
  }

  get size() {
    return this.sim.desired - this.extra;
  }

  nameOf = (machine) => `${this.name}-${machine.id}`;
  instancePath = (machine) =>
    `projects/${this.compute.project}/zones/${machine.zone}/instances/${this.nameOf(machine)}`;
  /** The names of the images that the live machines run. */
  images = () => this.sim.live().map(({ image }) => lastOf(image.source));

  #numberOf(machine) {
    if (!this.#numbers.has(machine)) this.#numbers.set(machine, this.compute.nextNumber());
    return this.#numbers.get(machine);
  }
  idOf = (machine) => String(7_000_000_000_000_000_000n + BigInt(this.#numberOf(machine)));
  addressOf = (machine) => this.compute.addressOf(this.#numberOf(machine));

  /** As its owner would. */
  setTemplate(template) {
    this.fields.versions = [{ ...this.fields.versions[0], instanceTemplate: linkTo(template) }];
    this.revision += 1;
  }

  outdated() {
    const [{ name, instanceTemplate }] = this.fields.versions;
    return this.sim.live().filter(({ image }) => image.template !== pathIn(instanceTemplate) || image.version !== name);
  }

  /** The machines that lack the all-instances or a per-instance config. A PROACTIVE group replaces those too. */
  #unconfigured(kind) {
    return this.sim.live().filter(({ lacksConfig }) => lacksConfig && lacksConfig === (kind ?? lacksConfig));
  }

  /** One beat of a rolling update. True once nothing is left. */
  roll(maxSurge, maxUnavailable) {
    const { sim, size } = this;
    const checked = this.fields.autoHealingPolicies?.length > 0;
    const isAvailable = (machine) => machine.booted && (!checked || portOf(machine) === 'ok');
    const old = [...new Set([...this.outdated(), ...this.#unconfigured()])];
    const spare = sim.live().filter(isAvailable).length - (size - maxUnavailable);
    const going = [
      ...old.filter((one) => one.booted && !isAvailable(one)),
      ...old.filter(isAvailable).slice(0, Math.max(0, spare)),
    ];
    this.extra = Math.min(maxSurge, old.length - going.length);
    sim.desired = size + this.extra;
    sim.remove(going, 'deleted', false);
    return old.length === 0 && sim.live().every(isAvailable);
  }

  dropExtra() {
    if (this.extra > 0) this.sim.remove(this.sim.live().slice(-this.extra), 'deleted', true);
    this.extra = 0;
  }

  #limit(key) {
    const { fixed, percent } = this.fields.updatePolicy[key];
    return fixed ?? Math.round((percent * this.size) / 100);
  }

  #redistributes() {
    return this.fields.updatePolicy.instanceRedistributionType === 'PROACTIVE';
  }

  get mode() {
    return this.autoscaler?.fields.autoscalingPolicy.mode ?? 'OFF';
  }

  #autoscale() {
    if (this.mode === 'OFF') return;
    const { autoscaler, compute } = this;
    const { minNumReplicas, maxNumReplicas } = autoscaler.fields.autoscalingPolicy;
    const wanted = Math.max(minNumReplicas, Math.min(maxNumReplicas, autoscaler.load));
    if (wanted >= this.size) autoscaler.calmSince = compute.timeline.now;
    const shrinks = this.mode === 'ON' && compute.timeline.now - autoscaler.calmSince >= STABILIZATION_MS;
    if (wanted > this.size || shrinks) this.sim.resize(wanted + this.extra);
  }

  get fingerprint() {
    return Buffer.from(`print-${this.revision}`).toString('base64');
  }

  get autoscalerPath() {
    return this.path.replace('instanceGroupManagers', 'autoscalers');
  }

  describe() {
    const { project } = this.compute;
    const zones = this.sim.zones.map((zone) => ({ zone: linkTo(`projects/${project}/zones/${zone}`) }));
    return {
      name: this.name,
      selfLink: linkTo(this.path),
      baseInstanceName: this.name,
      fingerprint: this.fingerprint,
      targetSize: this.size,
      instanceTemplate: this.fields.versions[0].instanceTemplate,
      distributionPolicy: this.regional ? { zones, targetShape: 'EVEN' } : undefined,
      ...this.fields,
      status: {
        autoscaler: this.autoscaler && linkTo(this.autoscalerPath),
        allInstancesConfig: { effective: this.#unconfigured('all-instances').length === 0 },
        stateful: {
          hasStatefulConfig: this.fields.statefulPolicy !== undefined,
          perInstanceConfigs: { allEffective: this.#unconfigured('per-instance').length === 0 },
        },
        versionTarget: { isReached: this.outdated().length === 0 },
      },
    };
  }

  #unfilled() {
    const count = Math.max(0, this.sim.desired - this.sim.live().length);
    return Array.from({ length: count }, (_, index) => ({ id: `wait-${index}`, zone: this.sim.zones[0] }));
  }

  members() {
    const healthCheck = this.fields.autoHealingPolicies?.[0]?.healthCheck;
    const filled = [...this.sim.machines.values()].map((machine) => {
      const { state, image } = machine;
      const detailedHealthState = { ok: 'HEALTHY', silent: 'TIMEOUT' }[portOf(machine)] ?? 'UNHEALTHY';
      return {
        name: this.nameOf(machine),
        instance: linkTo(this.instancePath(machine)),
        id: this.idOf(machine),
        instanceStatus: { starting: 'STAGING', running: 'RUNNING', leaving: 'STOPPING' }[state],
        currentAction: { starting: 'CREATING', running: 'NONE', leaving: 'DELETING' }[state],
        version: state === 'leaving' ? undefined : { name: image.version, instanceTemplate: linkTo(image.template) },
        instanceHealth: healthCheck && [{ healthCheck, detailedHealthState }],
      };
    });
    const waiting = this.#unfilled().map((place) => ({
      name: this.nameOf(place),
      instance: linkTo(this.instancePath(place)),
      currentAction: 'CREATING',
      version: { instanceTemplate: this.fields.versions[0].instanceTemplate },
      lastAttempt: { errors: { errors: [this.shortage] } },
    }));
    return [...filled, ...waiting];
  }

  // Each of these checks a request, and gives what its operation does later.

  resize(size) {
    if (this.mode !== 'OFF')
      throw new ApiError(412, 'conditionNotMet', 'Resizing of autoscaled managed instance groups is not allowed.');
    return () => this.sim.resize(size + this.extra);
  }

  deleteInstances({ instances, skipInstancesOnValidationError }) {
    const isNamed = (one) => instances.some((link) => pathIn(link) === this.instancePath(one));
    const count = [...this.sim.live(), ...this.#unfilled()].filter(isNamed).length;
    if (count < instances.length && !skipInstancesOnValidationError) throw invalid('Not a member of the group.');
    return () => {
      this.sim.desired -= this.#unfilled().filter(isNamed).length;
      this.sim.remove(this.sim.live().filter(isNamed), 'deleted', true);
    };
  }

  patch({ fingerprint, ...patch }) {
    if (fingerprint !== undefined && fingerprint !== this.fingerprint)
      throw new ApiError(412, 'conditionNotMet', 'Supplied fingerprint does not match current fingerprint.');
    const next = merged(this.fields, patch);
    next.versions = next.versions.map((one) => ({ ...one, instanceTemplate: linkTo(pathIn(one.instanceTemplate)) }));
    for (const { instanceTemplate } of next.versions) this.compute.find('templates', pathIn(instanceTemplate));
    for (const { healthCheck } of patch.autoHealingPolicies ?? [])
      this.compute.find('healthChecks', pathIn(healthCheck));
    this.#checkPolicy(next.updatePolicy);
    return () => {
      this.fields = next;
      this.revision += 1;
      this.#evenOut();
    };
  }

  #checkPolicy({ maxSurge, maxUnavailable, instanceRedistributionType, replacementMethod }) {
    for (const { fixed, percent } of [maxSurge, maxUnavailable]) {
      if (fixed !== undefined && percent !== undefined) throw invalid('Only one of fixed and percent may be set.');
      if (fixed > 0 && fixed < this.sim.zones.length) throw invalid('Must be 0 or at least the number of zones.');
      if (percent !== undefined && this.size < 10) throw invalid('Percentages need a size of at least 10.');
    }
    if (replacementMethod === 'RECREATE' && maxSurge.fixed !== 0) throw invalid('RECREATE needs a maxSurge of 0.');
    if (instanceRedistributionType === 'NONE' && this.mode === 'ON')
      throw invalid('Instance redistribution cannot be disabled while the autoscaler can scale in.');
    if (instanceRedistributionType === 'PROACTIVE' && !this.#redistributes() && spread(this.sim.countByZone()) > 1)
      throw invalid('Instance redistribution cannot be enabled while the group is unbalanced.');
  }

  patchAutoscaler({ name: _name, ...patch }) {
    if (patch.autoscalingPolicy?.mode === 'ON' && this.regional && !this.#redistributes())
      throw invalid('Autoscaling needs proactive instance redistribution.');
    return () => {
      this.autoscaler.fields = merged(this.autoscaler.fields, patch);
      this.#evenOut();
    };
  }

  /** An autoscaler may leave the zones uneven. Once it is off, redistribution deletes machines ("Manage autoscalers"). */
  #evenOut() {
    this.sim.rebalancing = this.#redistributes() && this.mode === 'OFF';
    // Google does not say how soon, so the first goes at once.
    if (this.autoscaler) this.sim.rebalance();
    this.sim.reconcile();
  }
}
