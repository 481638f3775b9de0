import { execFile } from 'node:child_process';
import { chmodSync, mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { BIN, clearWorkspaces, workspace } from '../rigs/cli.ts';
import { read } from '../rigs/docs.ts';
import { makeNetwork } from '../rigs/moto/group.ts';
import { moto, startMoto } from '../rigs/moto/index.ts';
import { programs } from '../rigs/programs.ts';

const installed = programs('tofu-aws');

const codeFor = ({ image, subnet, team }) => `
terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws" }
  }
}
provider "aws" {
  skip_metadata_api_check = true
}
resource "aws_launch_template" "node" {
  name          = "workers-node"
  image_id      = "${image}"
  instance_type = "m6i.large"
  user_data     = base64encode("#!/bin/sh")
}
resource "aws_autoscaling_group" "workers" {
  name                      = "workers"
  min_size                  = 1
  desired_capacity          = 2
  max_size                  = 3
  vpc_zone_identifier       = ["${subnet}"]
  wait_for_capacity_timeout = "0"
  launch_template {
    id      = aws_launch_template.node.id
    version = aws_launch_template.node.latest_version
  }
  tag {
    key                 = "team"
    value               = "${team}"
    propagate_at_launch = false
  }
  lifecycle {
    ignore_changes = [desired_capacity, suspended_processes]
  }
}
`;

afterAll(clearWorkspaces);

describe.skipIf(!moto || !installed)('examples/github-actions.yml, with OpenTofu on moto,', () => {
  it('gets from a bad image to a fixed one with no step by hand', { timeout: 600_000 }, async () => {
    const aws = await startMoto();
    onTestFinished(() => aws.stop());
    const [subnet] = (await makeNetwork(aws)).subnets;
    const health = { interval: '1s', healthyAfter: 1, bootTimeout: '8s' };
    const workers = { aws: { autoScalingGroup: 'workers' }, maxUnhealthyUpgraded: 0, health };
    const repository = workspace({ state: await aws.bucket('state'), pools: { workers } });

    // The pipeline's three programs. Its checkout has noderoll installed already.
    mkdirSync(repository.path('bin'));
    for (const [name, script] of Object.entries({
      npm: 'true',
      npx: `shift; exec '${process.execPath}' '${BIN}' "$@"`,
      terraform: `exec '${installed('tofu')}' "$@"`,
    })) {
      repository.write(`bin/${name}`, `#!/bin/sh\n${script}\n`);
      chmodSync(repository.path(`bin/${name}`), 0o755);
    }
    const env = {
      ...aws.env,
      PATH: `${repository.path('bin')}:${process.env.PATH}`,
      HOME: repository.folder,
      CHECKPOINT_DISABLE: '1',
      TF_CLI_ARGS_init: `-plugin-dir=${join(installed('tofu'), '../../plugins')}`,
    };
    let log = '';
    const shell = (script) =>
      new Promise((resolve) => {
        execFile('sh', ['-c', script], { cwd: repository.folder, env }, (error, stdout, stderr) => {
          log += `$ ${script}\n${stdout.slice(-1500)}${stderr}`;
          resolve(error?.code ?? 0);
        });
      });

    /** Runs the job as Actions does. Gives the step that failed, what the group launches, and what its nodes run. */
    async function push(image, team = 'shop') {
      log = '';
      repository.write('main.tf', codeFor({ image, subnet, team }));
      let failed;
      for (const step of parse(read('examples/github-actions.yml')).jobs.roll.steps) {
        if (!step.run || (step.if === 'failure()') !== (failed !== undefined)) continue;
        const code = await shell(step.run);
        if (code !== 0) failed = `${failed ?? ''}${step.run}: ${code}`;
      }
      const [group] = (await aws.autoscaling.describeAutoScalingGroups({})).AutoScalingGroups;
      const { instances } = (await aws.sync()).workers;
      return [failed, Number(group.LaunchTemplate.Version), instances.map((one) => one.image)];
    }

    const [first, good, bad, fixed] = [await aws.image(), await aws.image(), await aws.image('503'), await aws.image()];
    const START = 'npx noderoll start workers --wait';
    expect(await push(first), log).toEqual([undefined, 1, [first, first]]);
    expect(await push(good), log).toEqual([undefined, 2, [good, good]]);
    expect(await push(bad), log).toEqual([`${START}: 3`, 2, [good, good]]);
    expect(await push(bad, 'checkout'), log).toEqual([`${START}: 4`, 2, [good, good]]);
    expect(await push(good, 'checkout'), log).toEqual([undefined, 4, [good, good]]);
    expect(await shell('npx noderoll gate'), log).toBe(0);
    expect(await push(fixed, 'checkout'), log).toEqual([undefined, 5, [fixed, fixed]]);
    expect(await shell('terraform plan -detailed-exitcode'), log).toBe(0);
  });
});
