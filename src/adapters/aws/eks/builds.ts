import type { Nodegroup, Update } from '@aws-sdk/client-eks';
import * as z from 'zod';
import { Failure } from '../../../ports/failure.ts';
import { asJson } from '../../../rollout/model/json.ts';
import type { Revision } from '../../../rollout/model/pool.ts';
import { digest } from '../../digest.ts';
import type { Catalog } from '../catalog.ts';
import { labelOf, templateLaunch } from '../launch.ts';

/** What a node group is told to run. It is both its definition and a revision's source, since nothing in it floats. */
export const buildSchema = z.object({
  /** The owner's launch template, if the node group was made with one. */
  template: z.object({ id: z.string(), version: z.string() }).optional(),
  /** EKS's own AMI. Absent where the template names one. */
  ami: z.object({ kubernetes: z.string(), release: z.string() }).optional(),
});
export type Build = z.infer<typeof buildSchema>;

export function describedBuild({ launchTemplate, amiType, version = '', releaseVersion = '' }: Nodegroup): Build {
  return {
    template: launchTemplate?.id ? { id: launchTemplate.id, version: launchTemplate.version ?? '$Default' } : undefined,
    ami: amiType === 'CUSTOM' ? undefined : { kubernetes: version, release: releaseVersion },
  };
}

/** What an update makes of a build. */
export function updatedBuild({ template, ami }: Build, { params = [] }: Update): Build {
  const param = (wanted: string) => params.find(({ type }) => type === wanted)?.value;
  return {
    template: template && { id: template.id, version: param('LaunchTemplateVersion') ?? template.version },
    ami: ami && { kubernetes: param('Version') ?? ami.kubernetes, release: param('ReleaseVersion') ?? ami.release },
  };
}

export async function revisionOfBuild(catalog: Catalog, { template, ami }: Build): Promise<Revision> {
  const version = template && (await catalog.templates.get(template));
  const launch = version && templateLaunch(version, version.data.ImageId ?? '');
  const image = launch?.image || undefined;
  const release = image && (await catalog.release(image));
  // EKS launches from a copy, so a node group outlives the version that it names.
  const name = launch ? labelOf(launch) : template && `${template.id} v${template.version}`;
  const running = ami ? `release ${ami.release}` : (image ?? 'deleted');
  return {
    id: digest({ template: launch?.content ?? template, ami }),
    label: name ? `${name} (${running})` : running,
    ...(image ? { image } : {}),
    ...(release ? { release } : {}),
    facts: { ...launch?.facts, ...(ami && { kubernetes: ami.kubernetes, image: ami.release }) },
    source: asJson({ template: version ? { id: version.id, version: String(version.number) } : template, ami }),
  };
}

/** Why a node group that runs `present` cannot be given `earlier` again. */
export async function obstacleTo(catalog: Catalog, earlier: Build, present: Build): Promise<string | undefined> {
  const never = 'EKS cannot go back to an earlier Kubernetes version or AMI release';
  if (!earlier.template) return `${never}, and the node group has no launch template`;
  if (digest({ ami: earlier.ami }) !== digest({ ami: present.ami })) return never;
  const version = await catalog.templates.confirm(earlier.template);
  if (!version) return `version ${earlier.template.version} of launch template ${earlier.template.id} has been deleted`;
  const { ImageId } = version.data;
  if (!ImageId?.startsWith('ami-') || (await catalog.image(ImageId))?.State === 'available') return undefined;
  return `AMI ${ImageId} has been deregistered or disabled, or is no longer shared`;
}

/** The public SSM parameter that holds the newest release of a kind of AMI. Windows has none. */
function releaseParameter(amiType: string, kubernetes: string): string | undefined {
  const [, family, written, flavour = ''] = /^(AL2023|AL2|BOTTLEROCKET)_(x86_64|ARM_64)_?(.*)$/.exec(amiType) ?? [];
  const architecture = written === 'ARM_64' ? 'arm64' : 'x86_64';
  const variant = flavour.toLowerCase().replaceAll('_', '-');
  const optimized = (name: string) =>
    `/aws/service/eks/optimized-ami/${kubernetes}/${name}/recommended/release_version`;
  switch (family) {
    case 'AL2023':
      return optimized(`amazon-linux-2023/${architecture}/${variant}`);
    case 'AL2':
      return optimized(`amazon-linux-2${architecture === 'arm64' ? '-arm64' : variant && `-${variant}`}`);
    case 'BOTTLEROCKET':
      return `/aws/service/bottlerocket/aws-k8s-${kubernetes}${variant && `-${variant}`}/${architecture}/latest/image_version`;
    default:
      return undefined;
  }
}

async function newestRelease(catalog: Catalog, amiType: string, kubernetes: string): Promise<string> {
  const parameter = releaseParameter(amiType, kubernetes);
  const release = parameter && (await catalog.parameterText(parameter));
  if (release) return release;
  throw new Failure('missing', `AWS publishes no newest ${amiType} release for Kubernetes ${kubernetes}`, {
    wayOut: 'Check the version, or name a release, such as 1.31.7-20250519.',
  });
}

/** Reads `start --to`: a launch template version, `latest`, a Kubernetes version, or an AMI release. */
export async function referencedBuild(
  catalog: Catalog,
  present: Build,
  amiType: string,
  reference: string,
): Promise<Build> {
  const { template, ami } = present;
  const [, version] = /^v?(\d+|\$Latest|\$Default)$/.exec(reference) ?? [];
  if (template && version) {
    const found = await catalog.templates.confirm({ id: template.id, version });
    if (found) return { ami, template: { id: template.id, version: String(found.number) } };
    throw new Failure('missing', `launch template ${template.id} has no version ${version}`, {
      wayOut: 'Name a version that exists: aws ec2 describe-launch-template-versions lists them.',
    });
  }
  if (ami && /^(latest|\d+\.\d+)$/.test(reference)) {
    const kubernetes = reference === 'latest' ? ami.kubernetes : reference;
    return { template, ami: { kubernetes, release: await newestRelease(catalog, amiType, kubernetes) } };
  }
  const [, minor] = /^(\d+\.\d+)(?:\.\d+)?-[\w.]+$/.exec(reference) ?? [];
  if (ami && minor) {
    // Bottlerocket numbers its releases by itself; the others begin with the Kubernetes version.
    return {
      template,
      ami: { kubernetes: amiType.startsWith('BOTTLEROCKET') ? ami.kubernetes : minor, release: reference },
    };
  }
  const forms = [
    ...(template ? ['a version of its launch template, such as 7 or $Latest'] : []),
    ...(ami ? ['latest, a Kubernetes version such as 1.32, or an AMI release such as 1.31.7-20250519'] : []),
  ];
  throw new Failure('invalid', `"${reference}" names nothing that this node group can run`, {
    wayOut: `Give ${forms.join('; or ')}.`,
  });
}
