import * as z from 'zod';

const region = z.string().regex(/^[a-z]{2,4}(-[a-z]+)+-\d+$/, 'expected an AWS region, such as eu-west-1');
const roleArn = z
  .string()
  .regex(/^arn:aws[a-z-]*:iam::\d{12}:role\/\S+$/, 'expected a role, such as arn:aws:iam::111122223333:role/noderoll');
const name = z.string().min(1);

/** Where a resource is, and as whom we reach it. What is left out comes from the SDK's own chain. */
export const placeSchema = z.object({ region: region.optional(), roleArn: roleArn.optional() });
export type Place = z.infer<typeof placeSchema>;

export const groupAddressSchema = z.strictObject({ autoScalingGroup: name.max(255), ...placeSchema.shape });

export const nodePoolAddressSchema = z.strictObject({
  nodePool: z.string().regex(/^[a-z0-9]([a-z0-9.-]{0,61}[a-z0-9])?$/, 'expected the name of a NodePool'),
  ...placeSchema.shape,
});

export const nodeGroupAddressSchema = z.strictObject({
  cluster: name.max(100),
  nodeGroup: name.max(63),
  ...placeSchema.shape,
});
export type NodeGroupAddress = z.infer<typeof nodeGroupAddressSchema>;

/** A cluster's name; it is looked for where its pool is. */
export const eksClusterSchema = z.union([name, z.strictObject({ name, ...placeSchema.shape })]);

/** The name or ARN of a Secrets Manager secret whose value is a kubeconfig. */
export const secretClusterSchema = z.union([
  name,
  z.strictObject({ id: name, context: name.optional(), ...placeSchema.shape }),
]);

/** An SSM parameter, or AMIs by name. The owner is required, since anyone can publish an AMI of any name. */
export const imageSchema = z.union([
  name,
  z.strictObject({ parameter: name }),
  z.strictObject({
    owner: z
      .string()
      .regex(/^(\d{12}|self|amazon|aws-marketplace)$/, 'expected an account ID in quotes, self or amazon'),
    name,
  }),
]);

export const deploymentSchema = z.strictObject({
  /** A name or an ARN. */
  stateMachine: name.optional(),
  region: region.optional(),
  kubeconfig: name.optional(),
});
