import { refusal } from './wire.ts';

/** Launch templates, AMIs and SSM parameters, and the instances of the account's groups. */
export class Ec2 {
  templates = new Map();
  /** Each AMI's defect, if it has one. */
  images = new Map();
  parameters = new Map();

  constructor(timeline, groups) {
    Object.assign(this, { timeline, groups });
  }

  bake(defect) {
    const id = `ami-${this.images.size + 1}`;
    this.images.set(id, { defect, createdAt: this.timeline.now + this.images.size - 60_000 });
    return id;
  }

  addTemplate(name, data) {
    const id = `lt-${this.templates.size + 1}`;
    this.templates.set(id, { id, name, versions: [] });
    this.addVersion(id, data);
    return id;
  }

  addVersion(id, data) {
    const { name, versions } = this.templates.get(id);
    const createdAt = this.timeline.now - (this.timeline.now % 1000);
    return versions.push({ id, name, number: versions.length + 1, data, createdAt });
  }

  version(id, written) {
    const { versions } = this.templates.get(id);
    return versions[({ $Latest: versions.length, $Default: 1 }[written] ?? written) - 1];
  }

  imageOf({ data: { imageId } }) {
    return this.parameters.get(imageId.replace('resolve:ssm:', '')) ?? imageId;
  }

  #shown({ id, name, number, data, createdAt }) {
    return {
      launchTemplateId: id,
      launchTemplateName: name,
      versionNumber: number,
      defaultVersion: number === 1,
      createTime: new Date(createdAt),
      launchTemplateData: data,
    };
  }

  #dataOf({ LaunchTemplateData }) {
    return Object.fromEntries(
      Object.entries(LaunchTemplateData).map(([key, value]) => [key[0].toLowerCase() + key.slice(1), value]),
    );
  }

  DescribeLaunchTemplateVersions({ LaunchTemplateId, LaunchTemplateName, LaunchTemplateVersion }) {
    const named = LaunchTemplateId ?? LaunchTemplateName;
    const templates = [...this.templates.values()].filter(({ id, name }) => !named || named === id || named === name);
    if (templates.length === 0) throw refusal('InvalidLaunchTemplateName.NotFoundException', 'It does not exist.');
    const found = templates.flatMap(
      ({ id, versions }) => LaunchTemplateVersion?.map((one) => this.version(id, one)) ?? versions.filter(Boolean),
    );
    if (found.includes(undefined))
      throw refusal('InvalidLaunchTemplateId.VersionNotFound', 'Could not find the version.');
    return { launchTemplateVersionSet: found.map((one) => this.#shown(one)) };
  }

  CreateLaunchTemplate(request) {
    return {
      launchTemplate: { launchTemplateId: this.addTemplate(request.LaunchTemplateName, this.#dataOf(request)) },
    };
  }

  CreateLaunchTemplateVersion(request) {
    const { LaunchTemplateId: id, SourceVersion } = request;
    const number = this.addVersion(id, { ...this.version(id, SourceVersion).data, ...this.#dataOf(request) });
    return { launchTemplateVersion: this.#shown(this.version(id, number)) };
  }

  DescribeImages({ Filter: [{ Value }] }) {
    const shown = (imageId) => ({
      imageId,
      imageState: 'available',
      creationDate: new Date(this.images.get(imageId).createdAt),
    });
    return { imagesSet: Value.filter((id) => this.images.has(id)).map(shown) };
  }

  DescribeInstances({ Filter: [{ Value }] }) {
    const instancesSet = [...this.groups.values()]
      .flatMap((group) =>
        [...group.sim.machines.values()].map((machine) => ({ machine, instanceId: group.idOf(machine) })),
      )
      .filter(({ instanceId }) => Value.includes(instanceId))
      .map(({ machine, instanceId }) => ({
        instanceId,
        imageId: machine.image.name,
        launchTime: new Date(machine.launchedAt),
        // Only the simulated probe ever reads it.
        privateIpAddress: instanceId,
      }));
    return { reservationSet: [{ instancesSet }] };
  }

  GetConsoleOutput({ InstanceId }) {
    return { instanceId: InstanceId, output: Buffer.from('login:').toString('base64') };
  }

  GetParameters({ Names }) {
    const known = Names.filter((name) => this.parameters.has(name));
    return { Parameters: known.map((Name) => ({ Name, Value: this.parameters.get(Name) })) };
  }
}
