import { parseId } from '../../adapters/azure/ids.ts';
import { clusterScript, type ManagedUse } from '../cluster-script.ts';
import { type ContextUse, rolesOf } from '../contexts.ts';
import { printingAsJson, requiring, script, sh } from '../shell.ts';
import type { Network } from './network.ts';
import type { AzurePool } from './pools.ts';

export interface Home {
  readonly subscription: string;
  readonly name: string;
  readonly location: string;
}

const PROVIDERS = 'App EventGrid Insights KeyVault ManagedIdentity OperationalInsights Storage Web';

function printing({ subscription, name }: Home, output: string): string {
  return sh`az deployment sub show --subscription ${subscription} --name ${name} --query ${`properties.outputs.${output}.value`} -o tsv`;
}

export function deployScript(
  home: Home,
  network: Network,
  variables: readonly string[],
  given: { events: boolean; operator: boolean },
): string {
  const { subscription, name, location } = home;
  const subnet = parseId(network.subnetId);
  const where = [
    `--subscription=${subnet.subscription}`,
    `--resource-group=${subnet.group}`,
    `--vnet-name=${subnet.name}`,
    `--name=${subnet.children[0]}`,
  ];
  const more = [
    ...(given.operator ? [] : ['operator="$operator"']),
    ...(variables.length > 0 ? ['settings=@"$settings"'] : []),
  ];
  return script('Deploys the function app. Its arguments are more parameters, each NAME=VALUE.', [
    ...requiring(variables),
    ...(variables.length > 0
      ? ['settings=$(mktemp)', `trap 'rm -f "$settings"' EXIT`, `${printingAsJson(variables)} >"$settings"`]
      : []),
    ...(given.operator
      ? []
      : [
          'operator=$(az ad signed-in-user show --query id -o tsv 2>/dev/null ||\n  az ad sp show --id "$(az account show --query user.name -o tsv)" --query id -o tsv)',
        ]),
    `for provider in ${PROVIDERS}; do\n  ${sh`az provider register --subscription ${subscription}`} --namespace "Microsoft.$provider" --wait\ndone`,
    sh`az network vnet subnet show ${where} -o none 2>/dev/null ||\n  az network vnet subnet create ${where} --address-prefixes ${network.range} --delegations Microsoft.App/environments -o none`,
    '',
    'deploy() {',
    sh`  az deployment sub create --subscription ${subscription} --name ${name} --location ${location} -o none \\`,
    `    --template-file infra/azure/main.bicep --parameters @parameters.json --parameters ${[...more, '"$@"'].join(' ')}`,
    '}',
    'deploy "$@" events=false',
    `az functionapp deployment source config-zip --ids "$(${printing(home, 'functionApp')})" --src build/azure.zip`,
    ...(given.events ? ['# Event Grid subscribes only a function that exists.', 'deploy "$@" events=true'] : []),
  ]);
}

export function azureClusterScript(
  home: Home,
  pools: readonly AzurePool[],
  contexts: readonly ContextUse[],
  secret: string,
): string {
  // Without Entra ID a cluster hands out a credential that may do everything.
  const managed = pools.flatMap(({ pool, aks }): ManagedUse[] => {
    if (!aks?.aadProfile) return [];
    const { subscription, group, name } = parseId(aks.id);
    const connect = [
      `identity=$(${printing(home, 'principalId')})`,
      sh`az aks get-credentials ${[`--subscription=${subscription}`, `--resource-group=${group}`, `--name=${name}`]} --overwrite-existing --file "$admin"`,
      'kubelogin convert-kubeconfig --login azurecli --kubeconfig "$admin"',
    ];
    return [{ key: aks.id.toLowerCase(), connect, subject: '--user "$identity"', roles: rolesOf(pool) }];
  });
  const {
    name: vault,
    children: [name = ''],
  } = parseId(secret);
  const store = [sh`az keyvault secret set --vault-name ${vault} --name ${name} --file "$stored" -o none`];
  return clusterScript({ cloud: 'azure', managed, contexts, store });
}
