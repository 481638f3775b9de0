import { afterAll, beforeAll, describe } from 'vitest';
import { awsCloud } from '../../../src/adapters/aws/cloud.ts';
import { awsManifest } from '../../../src/adapters/aws/manifest.ts';
import { connect, systemClock } from '../../../src/index.ts';
import { memoryStore } from '../../../src/simulator/memory-store.ts';
import { pinContract } from '../../contracts/pins.ts';
import { configOf } from '../../rigs/aws/engine.ts';
import { makeNetwork } from '../../rigs/moto/group.ts';
import { moto, startMoto } from '../../rigs/moto/index.ts';

const POLICY = {
  debounce: '0s',
  maxUnhealthyUpgraded: 0,
  health: { interval: '1s', healthyAfter: 1, bootTimeout: '6s' },
};

describe.skipIf(!moto).concurrent('on moto, a group that names', () => {
  let aws;
  let network;
  let serial = 0;
  beforeAll(async () => {
    aws = await startMoto();
    network = await makeNetwork(aws);
  });
  afterAll(() => aws?.stop());

  async function open(names) {
    const name = `group-${++serial}`;
    const floats = names.startsWith('$');
    const parameter = names === 'a parameter' ? `/${name}/image` : undefined;
    const group = await aws.group({
      name,
      network,
      size: 1,
      maximum: 2,
      zones: 1,
      parameter,
      version: floats ? names : '1',
    });
    const config = await configOf({
      state: 's3://state',
      pools: { web: { aws: { autoScalingGroup: name }, ...POLICY } },
    });
    const store = memoryStore();
    const clouds = [{ ...awsManifest, open: async () => ({ ...awsCloud(aws.options), store: async () => store }) }];
    let pointer = floats ? names : 1;
    async function use(version) {
      if (names === '$Default')
        await aws.ec2.modifyLaunchTemplate({ LaunchTemplateId: group.templateId, DefaultVersion: String(version) });
      if (names !== 'a version') return;
      pointer = version;
      await group.point(version);
    }
    return {
      fixed: names === 'a version',
      site: () => connect(config, { clouds, log: () => undefined, clock: systemClock, env: {} }).site('web'),
      publish: async (isBad) => use((await group.publish(isBad ? '503' : 'ok')).version),
      reapply: () => group.point(pointer),
      revert: async () =>
        parameter
          ? aws.ssm.putParameter({ Name: parameter, Type: 'String', Value: group.image, Overwrite: true })
          : use((await group.addVersion({ ImageId: group.image })).version),
    };
  }

  describe.each([
    ['a version', ['start', 'sweep']],
    ['$Latest', ['start', 'status']],
    ['$Default', ['sweep']],
    ['a parameter', ['status']],
  ])('%s:', (names, looks) => pinContract(() => open(names), { looks }));
});
