import { defineConfig } from 'vitest/config';
import { BaseSequencer } from 'vitest/node';

/** These mostly wait for real servers and leases. Begun first, they wait while the others use the cores. */
const LONGEST = [
  'cli/recovery',
  'infra/first-day',
  'cli/application',
  'cli/on-call',
  'cli/terraform',
  'cli/rollout',
  'functions/aws/deployment',
  'workflows/aws.',
  'cli/three-clouds',
  'cli/steering',
  'cli/clusters-',
  'test/package.',
  'aws/pins',
];

class LongestFirst extends BaseSequencer {
  async sort(files) {
    const rank = ({ moduleId }) => LONGEST.findIndex((name) => moduleId.includes(name)) + 1 || LONGEST.length + 1;
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    maxWorkers: 4,
    server: { deps: { external: [/\/dist\/(src|functions|workflows)\//] } },
    // The engine in virtual time makes much short-lived garbage.
    execArgv: ['--max-semi-space-size=64'],
    sequence: { sequencer: LongestFirst },
    testTimeout: 240_000,
    hookTimeout: 240_000,
    env: {
      AWS_EC2_METADATA_DISABLED: 'true',
      METADATA_SERVER_DETECTION: 'none',
    },
  },
});
