import { Failure } from '../ports/failure.ts';
import { fieldsOf, itemsOf, textOf, type Value } from './value.ts';

// The formats that import does not read: how to recognise each, and the command that converts it to one that it does.

export const IF_NO_POOL = 'docs/import.md lists what it reads. To find the pools in an account, run: noderoll init';
const DESCRIBE_GROUPS = 'aws autoscaling describe-auto-scaling-groups';

interface Format {
  readonly name: string;
  readonly fileName?: RegExp;
  readonly contents?: RegExp;
  readonly wayOut: string;
}

const FORMATS: readonly Format[] = [
  {
    name: 'is Bicep',
    fileName: /\.bicep$/i,
    contents: /^resource \w+ '[\w./]+@[\w-]+'( existing)? =|^targetScope = '/m,
    wayOut: 'Import the ARM template that this makes: az bicep build --file FILE',
  },
  {
    name: 'holds parameters for Bicep',
    fileName: /\.bicepparam$/i,
    wayOut: 'Give --var-file the file that this makes: az bicep build-params --file FILE',
  },
  {
    name: 'is encrypted',
    contents: /^\$ANSIBLE_VAULT;|^-----BEGIN (PGP MESSAGE|AGE ENCRYPTED FILE)|ENC\[AES256_GCM,data:/m,
    wayOut: 'Decrypt it first.',
  },
  {
    name: 'is an encrypted state or plan of OpenTofu',
    contents: /"encryption_version"\s*:/,
    wayOut: 'Import the output of: tofu show -json',
  },
  {
    name: 'is a CloudFormation template',
    contents: /^[ \t{]*["']?AWSTemplateFormatVersion["']?\s*:|(^[ \t]*|[{,] ?)["']?Type["']?\s*:\s*["']?AWS::\w+::\w+/m,
    wayOut: `Import the output of: ${DESCRIBE_GROUPS} --filters Name=tag:aws:cloudformation:stack-name,Values=STACK`,
  },
  {
    name: 'is a config of eksctl',
    contents: /apiVersion["']?\s*:\s*["']?eksctl\.io\//,
    wayOut: `Import the output of aws eks describe-nodegroup, or for self-managed groups of: ${DESCRIBE_GROUPS}`,
  },
  {
    name: 'is a manifest of kOps',
    contents: /apiVersion["']?\s*:\s*["']?kops(\.k8s\.io)?\//,
    wayOut: 'Import the folder that this writes: kops update cluster --target terraform --out DIR',
  },
  {
    name: 'is a manifest of Karpenter',
    contents: /apiVersion["']?\s*:\s*["']?karpenter\.(sh|k8s\.aws)\//,
    wayOut: "To find a cluster's NodePools, run: noderoll init aws",
  },
  {
    name: 'is a Kustomization',
    fileName: /^kustomization\.ya?ml$/i,
    contents: /apiVersion["']?\s*:\s*["']?kustomize\.config\.k8s\.io\//,
    wayOut: 'Import the output of: kubectl kustomize DIR',
  },
  {
    name: 'is a template of Helm',
    fileName: /^Chart\.yaml$/,
    contents: /^[ \t]*\{\{-? *(if|range|with|define|include|end)\b|: \{\{-? *(\.Values|\.Release|include)\b/m,
    wayOut: 'Import the output of: helm template CHART',
  },
  {
    name: 'belongs to Pulumi',
    fileName: /^Pulumi(\.[\w-]+)?\.ya?ml$/,
    contents: /"urn"\s*:\s*"urn:pulumi:/,
    wayOut: 'To find the pools that it made, run: noderoll init',
  },
];

const refusal = (path: string, what: string, wayOut: string): Failure =>
  new Failure('invalid', `${path}: ${what}, which import does not read.`, { wayOut });

/** Before the text is parsed: many of these are not even JSON or YAML. */
export function refuseOtherFormat(path: string, fileName: string, text: string): void {
  const format = FORMATS.find((one) => one.fileName?.test(fileName)) ?? FORMATS.find((one) => one.contents?.test(text));
  if (format) throw refusal(path, format.name, format.wayOut);
}

/** For documents in which no pool was found. */
export function refusalOfDocuments(path: string, documents: readonly Value[]): Failure {
  const objects = documents.flatMap((document) => itemsOf(fieldsOf(document).items ?? document)).map(fieldsOf);
  const kinds = new Set(
    objects.flatMap(({ apiVersion, kind }) => (textOf(apiVersion) && textOf(kind) ? [`${kind} (${apiVersion})`] : [])),
  );
  const what =
    kinds.size > 0
      ? `it has only ${[...kinds].slice(0, 5).join(', ')}`
      : 'it has the marks of no format that import reads';
  return new Failure('invalid', `${path}: holds no pool that noderoll can import: ${what}.`, {
    wayOut: IF_NO_POOL,
  });
}
