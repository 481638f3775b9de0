import type {
  AutoScalingGroup,
  InstancesDistribution,
  LaunchTemplateOverrides,
  LaunchTemplateSpecification,
  UpdateAutoScalingGroupType,
} from '@aws-sdk/client-auto-scaling';
import * as z from 'zod';
import { Failure } from '../../ports/failure.ts';

/** A part of AWS's own answer, which we store and hand back to it unread. */
export function verbatim<T>(): z.ZodType<T> {
  return z.custom<T>((value) => typeof value === 'object' && value !== null);
}

/** `version` is a number, `$Latest` or `$Default`. */
const pointerSchema = z.object({ id: z.string(), version: z.string() });
export type Pointer = z.infer<typeof pointerSchema>;

const overrideSchema = z.object({
  template: pointerSchema.optional(),
  image: z.string().optional(),
  choice: verbatim<Omit<LaunchTemplateOverrides, 'LaunchTemplateSpecification' | 'ImageId'>>(),
});

/** What a group launches from, as its owner wrote it. */
export const definitionSchema = z.discriminatedUnion('kind', [
  z.object({ kind: z.literal('configuration'), name: z.string() }),
  z.object({ kind: z.literal('template'), template: pointerSchema }),
  z.object({
    kind: z.literal('mixed'),
    template: pointerSchema,
    overrides: z.array(overrideSchema),
    distribution: verbatim<InstancesDistribution>().optional(),
  }),
]);
export type Definition = z.infer<typeof definitionSchema>;
export type TemplateDefinition = Exclude<Definition, { kind: 'configuration' }>;

function pointerOf(spec: LaunchTemplateSpecification | undefined): Pointer | undefined {
  return spec?.LaunchTemplateId ? { id: spec.LaunchTemplateId, version: spec.Version || '$Default' } : undefined;
}

export function definitionOf(group: Partial<AutoScalingGroup>): Definition {
  const policy = group.MixedInstancesPolicy;
  const base = pointerOf(policy?.LaunchTemplate?.LaunchTemplateSpecification);
  if (base) {
    const overrides = (policy?.LaunchTemplate?.Overrides ?? []).map(
      ({ LaunchTemplateSpecification, ImageId, ...choice }) => ({
        template: pointerOf(LaunchTemplateSpecification),
        image: ImageId,
        choice,
      }),
    );
    return { kind: 'mixed', template: base, overrides, distribution: policy?.InstancesDistribution };
  }
  const template = pointerOf(group.LaunchTemplate);
  if (template) return { kind: 'template', template };
  if (group.LaunchConfigurationName) return { kind: 'configuration', name: group.LaunchConfigurationName };
  throw new Failure('invalid', `Auto Scaling group ${group.AutoScalingGroupName} has nothing to launch from`, {
    wayOut: 'Give it a launch template.',
  });
}

/** One way in which a group launches a node. A mixed instances policy has one for each override. */
export interface Variant {
  readonly template: Pointer;
  readonly image?: string | undefined;
  readonly instanceType?: string | undefined;
}

export function variantsOf(definition: TemplateDefinition): Variant[] {
  if (definition.kind === 'template' || definition.overrides.length === 0) return [{ template: definition.template }];
  return definition.overrides.map(({ template, image, choice }) => ({
    template: template ?? definition.template,
    image,
    instanceType: choice.InstanceType,
  }));
}

/** Every node comes from the one template, whatever its instance type. */
export function isUniform(definition: TemplateDefinition): boolean {
  return definition.kind === 'template' || definition.overrides.every(({ template, image }) => !template && !image);
}

/** The group's present split between Spot and On-Demand is no part of a revision, so it stays. */
export function updateFor(definition: Definition, present: AutoScalingGroup): Partial<UpdateAutoScalingGroupType> {
  const spec = ({ id, version }: Pointer) => ({ LaunchTemplateId: id, Version: version });
  switch (definition.kind) {
    case 'configuration':
      return { LaunchConfigurationName: definition.name };
    case 'template':
      return { LaunchTemplate: spec(definition.template) };
    case 'mixed':
      return {
        MixedInstancesPolicy: {
          InstancesDistribution: present.MixedInstancesPolicy?.InstancesDistribution ?? definition.distribution,
          LaunchTemplate: {
            LaunchTemplateSpecification: spec(definition.template),
            Overrides: definition.overrides.map(({ template, image, choice }) => ({
              ...choice,
              LaunchTemplateSpecification: template && spec(template),
              ImageId: image,
            })),
          },
        },
      };
  }
}
