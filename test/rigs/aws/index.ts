import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Timeline } from '../../../src/simulator/timeline.ts';
import { REGION } from '../moto/events.ts';
import { Ec2 } from './ec2.ts';
import { NodeGroup } from './node-group.ts';
import { allows, arnOf, groupArn, parameterArn, shippedRoles, tagContext } from './role.ts';
import { ScalingGroup } from './scaling-group.ts';
import { parseQuery, refusal, toXml } from './wire.ts';

process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const NEVER = new AbortController().signal;
const TAGS = { noderoll: 'managed' };
const EKS_ROUTES = {
  DescribeNodegroup: /^GET \/clusters\/shop\/node-groups\/(?<nodegroupName>[^/]+)$/,
  UpdateNodegroupConfig: /^POST \/clusters\/shop\/node-groups\/(?<nodegroupName>[^/]+)\/update-config$/,
  UpdateNodegroupVersion: /^POST \/clusters\/shop\/node-groups\/(?<nodegroupName>[^/]+)\/update-version$/,
  ListUpdates: /^GET \/clusters\/shop\/updates$/,
  DescribeUpdate: /^GET \/clusters\/shop\/updates\/(?<updateId>[^/]+)$/,
};

function callOf({ method, url, headers }, body) {
  const [, who, service] = /Credential=([^/]+)\/\d+\/[^/]+\/([^/]+)/.exec(headers.authorization);
  if (service === 'ssm')
    return { who, service, action: headers['x-amz-target'].split('.')[1], params: JSON.parse(body) };
  if (service !== 'eks') {
    const { Action: action, Version: _, ...params } = parseQuery(body);
    return { who, service, action, params };
  }
  const { pathname, searchParams } = new URL(url, 'http://127.0.0.1');
  const [action, route] = Object.entries(EKS_ROUTES).find(([, one]) => one.test(`${method} ${pathname}`));
  const params = {
    ...route.exec(`${method} ${pathname}`).groups,
    ...Object.fromEntries(searchParams),
    ...JSON.parse(body || '{}'),
  };
  return { who, service, action, params };
}

const ROLES = shippedRoles();

function resourcesOf(service, action, params) {
  if (service === 'ssm') return params.Names.map(parameterArn);
  if (service === 'eks') return [arnOf('eks', `nodegroup/shop/${params.nodegroupName}/1234`)];
  if (action.startsWith('Describe')) return ['*'];
  if (action === 'GetConsoleOutput') return [arnOf('ec2', `instance/${params.InstanceId}`)];
  return [service === 'ec2' ? arnOf('ec2', 'launch-template/lt-1') : groupArn(params.AutoScalingGroupName)];
}

function encode({ service, action }, answer, error) {
  if (service === 'eks' || service === 'ssm') return JSON.stringify(error ?? answer);
  const fault = error && { Error: { Code: error.code, Message: error.message } };
  if (service === 'ec2') return toXml({ Response: error ? { Errors: fault } : answer }, 'item');
  return toXml(error ? { ErrorResponse: fault } : { [`${action}Response`]: { [`${action}Result`]: answer } }, 'member');
}

/**
 * AWS's own rollers on loopback, on simulated machines. Time passes only in `clock.sleep`. A caller whose key is
 * `Step` or `Trigger` is held to that shipped role. `faults` takes `{action, drop: true}`, which loses one answer.
 */
export async function startAws() {
  const timeline = new Timeline(Date.UTC(2026, 0, 5, 9));
  const [groups, nodeGroups, calls, faults] = [new Map(), new Map(), [], []];
  const ec2 = new Ec2(timeline, groups);
  const scaling = {
    DescribeAutoScalingGroups: ({ AutoScalingGroupNames: names, IncludeInstances }) => ({
      AutoScalingGroups: [...groups.values()]
        .filter(({ name }) => names?.includes(name) ?? true)
        .map((group) => group.describe(IncludeInstances !== 'false')),
    }),
  };

  async function perform({ who, service, action, params }) {
    const { AutoScalingGroupName, nodegroupName } = params;
    const target = {
      eks: nodeGroups.get(nodegroupName),
      autoscaling: groups.get(AutoScalingGroupName) ?? scaling,
      ec2,
      ssm: ec2,
    }[service];
    if (!target) throw refusal('ResourceNotFoundException', `No node group found for name: ${nodegroupName}.`, 404);
    const request = {
      action: `${service}:${action}`,
      context: action === 'CreateLaunchTemplate' ? tagContext(TAGS, 'aws:RequestTag') : tagContext(target.tags ?? TAGS),
    };
    const verdicts =
      who === 'admin'
        ? []
        : resourcesOf(service, action, params).map((resource) => allows(ROLES[who], { ...request, resource }));
    if ((await Promise.all(verdicts)).includes(false))
      throw refusal('AccessDenied', `${who} is not authorized to perform ${service}:${action}`, 403);
    return target[action](params);
  }

  const server = createServer(async (request, response) => {
    const call = callOf(request, await text(request));
    calls.push(call);
    try {
      const answer = await perform(call);
      const lost = faults.findIndex(({ action, drop }) => drop && action === call.action);
      if (lost < 0) return response.end(encode(call, answer));
      faults.splice(lost, 1);
      response.destroy();
    } catch (error) {
      if (!error.aws) throw error;
      response
        .writeHead(error.aws.status, { 'x-amzn-errortype': error.aws.code })
        .end(encode(call, undefined, error.aws));
    }
  });
  server.keepAliveTimeout = 120_000;
  await once(server.listen(0, '127.0.0.1'), 'listening');

  const clock = {
    now: () => timeline.now,
    sleep: async (ms) => timeline.advanceTo(timeline.now + Math.ceil(ms)),
    timeout: () => NEVER,
  };
  return {
    clock,
    ec2,
    groups,
    calls,
    faults,
    /** For `awsCloud(options)`. */
    options: (accessKeyId = 'admin') => ({
      region: REGION,
      endpoint: `http://127.0.0.1:${server.address().port}`,
      credentials: { accessKeyId, secretAccessKey: 'testing' },
      now: clock.now,
    }),
    /** On `$Latest` of a template of its own, whose image is `parameter` if there is one. */
    addGroup({ name = 'web', size = 3, parameter, tags = TAGS } = {}) {
      const image = ec2.bake();
      if (parameter) ec2.parameters.set(parameter, image);
      const id = ec2.addTemplate(name, { imageId: parameter ? `resolve:ssm:${parameter}` : image });
      const group = new ScalingGroup(ec2, { name, size, tags, pointer: { LaunchTemplateId: id, Version: '$Latest' } });
      group.publish = (defect) =>
        parameter ? ec2.parameters.set(parameter, ec2.bake(defect)) : ec2.addVersion(id, { imageId: ec2.bake(defect) });
      groups.set(name, group);
      return group;
    },
    /** Of the cluster `shop`. `template` is `custom` (it names the AMI), `plain` or absent. */
    addNodeGroup({ name = 'api', size = 3, tags = TAGS, ...more } = {}) {
      const nodeGroup = new NodeGroup(ec2, { name, size, tags, ...more });
      nodeGroups.set(name, nodeGroup);
      groups.set(nodeGroup.group.name, nodeGroup.group);
      timeline.advanceTo(timeline.now + 60_000);
      return nodeGroup;
    },
    stop: () => server.close().closeAllConnections(),
  };
}
