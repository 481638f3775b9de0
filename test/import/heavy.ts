const lines = (count, line) => Array.from({ length: count }, (_, at) => line(at)).join('\n');
const named = (name) => `resource "aws_autoscaling_group" "g" { name = ${name} }\n`;
const doubling = (first, next, use) => ({
  'main.tf': `locals {\nv0 = ${first}\n${lines(40, (at) => `v${at + 1} = ${next.replaceAll('V', `local.v${at}`)}`)}\n}\n${named(use.replaceAll('V', 'local.v40'))}`,
});
const calling = (call) =>
  Object.fromEntries(
    Array.from({ length: 25 }, (_, at) => [
      `${at ? `m${at}/` : ''}main.tf`,
      at === 24 ? named('"g"') : call(`${at ? '..' : '.'}/m${at + 1}`),
    ]),
  );
const nest = (depth, wrap, innermost) => (depth === 0 ? innermost : wrap(nest(depth - 1, wrap, innermost), depth));
const template = (more) => ({ 'main.json': { contentVersion: '1.0.0.0', ...more } });
const scaleSet = (more) => ({ type: 'Microsoft.Compute/virtualMachineScaleSets', name: 'set', ...more });

/** Files of a few lines that ask for more work than any machine can do. */
export const HEAVY = {
  'nested for': { 'main.tf': named(`length(${nest(5, (inner) => `[for n in range(1000) : ${inner}]`, 'n')})`) },
  'nested for that fails in try': {
    'main.tf': named(`length(${nest(5, (inner) => `[for n in range(1000) : ${inner}]`, 'try(n.a, { (n) = n })')})`),
  },
  'doubling text': doubling('"ab"', '"${V}${V}"', 'V'),
  'doubling lists': doubling('[1]', 'concat(V, V)', 'length(V)'),
  'doubling tuples': doubling('[1]', '[V, V]', 'length(flatten(V))'),
  'doubling objects': doubling('1', '{ a = V, b = V }', 'jsonencode(V)'),
  'doubling maps': doubling(
    '{ a = 1 }',
    'merge({ for k, v in V : "a${k}" => v }, { for k, v in V : "b${k}" => v })',
    'length(V)',
  ),
  'doubling sets': doubling('["a"]', 'toset(concat(formatlist("a%s", V), formatlist("b%s", V)))', 'length(V)'),
  'doubling by replace': doubling('"aa"', 'replace(V, "/a/", "aa")', 'V'),
  'nested dynamic blocks': {
    'main.tf': `resource "aws_autoscaling_group" "g" {\n${nest(4, (inner) => `dynamic "tag" {\nfor_each = range(1000)\ncontent {\n${inner}\n}\n}`, 'a = 1')}\n}`,
  },
  'nested module counts': calling((source) => `module "m" {\nsource = "${source}"\ncount = 1000\n}`),
  'doubling module calls': calling(
    (source) => `module "a" { source = "${source}" }\nmodule "b" { source = "${source}" }`,
  ),
  'nested ARM copy of properties': template({
    resources: [
      scaleSet({ properties: nest(4, (input, at) => ({ copy: [{ name: `loop${at}`, count: 800, input }] }), 1) }),
    ],
  }),
  'nested ARM copy of deployments': template({
    resources: [
      nest(
        4,
        (inner) => ({
          type: 'Microsoft.Resources/deployments',
          name: 'd',
          copy: { name: 'loop', count: 800 },
          properties: { template: { resources: [inner] } },
        }),
        scaleSet(),
      ),
    ],
  }),
  'doubling ARM variables': template({
    variables: Object.fromEntries(
      Array.from({ length: 41 }, (_, at) => [
        `v${at}`,
        at ? `[concat(variables('v${at - 1}'), variables('v${at - 1}'))]` : [1],
      ]),
    ),
    resources: [scaleSet({ name: "[string(length(variables('v40')))]" })],
  }),
};

/** A usual root module, with this many calls of a module for one pool. */
export function rootModule(pools) {
  const call = (at) =>
    `module "p${at}" {\nsource = "./pool"\nname = "\${local.stage}-${at}"\nrefresh = { least = ${50 + (at % 40)} }\n}`;
  return {
    'main.tf': `provider "aws" { region = "eu-west-1" }\nlocals { stage = "live" }\n${lines(pools, call)}`,
    'pool/main.tf': `variable "name" {}
variable "refresh" { type = object({ least = optional(number, 90) }) }
resource "aws_autoscaling_group" "this" {
  name = var.name
  instance_refresh {
    preferences { min_healthy_percentage = var.refresh.least }
  }
}`,
  };
}
