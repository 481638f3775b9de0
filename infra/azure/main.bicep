// noderoll's functions, in a resource group of their own. docs/azure.md has the commands.
targetScope = 'subscription'

@description('Of the resource group, and the start of every name in it.')
@minLength(4)
@maxLength(11)
param name string = 'noderoll'

param location string = deployment().location

@description('Resource groups that noderoll may act on and hears events from: those of the pools, their galleries and their networks, and the node resource group of each AKS cluster.')
@minLength(1)
param resourceGroups string[]

@description('The ID of an empty subnet, /27 or larger, that is delegated to Microsoft.App/environments and can reach the nodes.')
param subnetId string

@description('IDs of network security groups of the nodes. Each gets a rule for the probes.')
param nodeSecurityGroups string[] = []

param healthPort int = 10256

@description('The health ports of pools that have another.')
param moreHealthPorts int[] = []

@description('Of that rule. It must be free in each group.')
@minValue(100)
@maxValue(4096)
param rulePriority int = 1256

@description('The object ID of the user or group that runs the CLI. It may then read and write the state.')
param operator string = ''

@description('Gets the alerts.')
param email string = ''

@description('Subscribe to events. Event Grid takes only a function that exists, so set this once the package is deployed.')
param events bool = false

@description('In MB. Raise it for pools of many hundreds of nodes; it also buys CPU.')
@allowed([512, 2048, 4096])
param memory int = 512

@description('More app settings, such as a variable that the config names. A value may be a Key Vault reference.')
@secure()
param settings object = {}

@description('Of the storage account and the function app. Empty: made from name.')
param storageName string = ''
param appName string = ''

@description('Makes a Key Vault of this name, for the kubeconfig of clusters that are not AKS.')
param vaultName string = ''

var actions = loadJsonContent('role.json')
var subnetPath = split(subnetId, '/')

resource home 'Microsoft.Resources/resourceGroups@2024-03-01' = {
  name: name
  location: location
}

resource subnet 'Microsoft.Network/virtualNetworks/subnets@2023-09-01' existing = {
  name: '${subnetPath[8]}/${subnetPath[10]}'
  scope: resourceGroup(subnetPath[2], subnetPath[4])
}

resource role 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, name)
  properties: {
    roleName: '${name} (${subscription().subscriptionId})'
    description: 'Replaces the nodes of scale sets, and supervises upgrades of AKS agent pools.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [{ actions: concat(actions.calls, actions.linked) }]
  }
}

// Azure lists marketplace and shared images, and operations, by subscription and not by resource group.
resource catalogRole 'Microsoft.Authorization/roleDefinitions@2022-04-01' = {
  name: guid(subscription().id, name, 'catalog')
  properties: {
    roleName: '${name} catalog (${subscription().subscriptionId})'
    description: 'Reads image versions and the status of operations.'
    type: 'CustomRole'
    assignableScopes: [subscription().id]
    permissions: [{ actions: filter(actions.calls, action => startsWith(action, 'Microsoft.Compute/locations/')) }]
  }
}

module app 'app.bicep' = {
  name: '${name}-app'
  scope: home
  params: {
    name: name
    location: location
    subnetId: subnetId
    operator: operator
    memory: memory
    settings: settings
    givenStorageName: storageName
    givenAppName: appName
  }
}

module vault 'vault.bicep' = if (!empty(vaultName)) {
  name: '${name}-vault'
  scope: home
  params: { name: vaultName, location: location, roleId: role.id, principalId: app.outputs.principalId, operator: operator }
}

module catalog 'catalog.bicep' = {
  name: '${name}-catalog'
  params: { roleId: catalogRole.id, principalId: app.outputs.principalId }
}

module access 'access.bicep' = [
  for group in resourceGroups: {
    name: '${name}-access'
    scope: resourceGroup(group)
    params: { roleId: role.id, principalId: app.outputs.principalId }
  }
]

module probes 'probe-rule.bicep' = [
  for (id, index) in nodeSecurityGroups: {
    name: '${name}-probes-${index}'
    scope: resourceGroup(split(id, '/')[2], split(id, '/')[4])
    params: {
      name: name
      securityGroup: last(split(id, '/'))
      source: subnet.properties.?addressPrefix ?? subnet.properties.addressPrefixes[0]
      ports: union([healthPort], moreHealthPorts)
      priority: rulePriority
    }
  }
]

module listening 'events.bicep' = if (events) {
  name: '${name}-events'
  scope: home
  params: {
    name: name
    resourceGroups: resourceGroups
    functionAppId: app.outputs.functionAppId
    storageName: app.outputs.storageName
  }
}

module alerts 'alerts.bicep' = {
  name: '${name}-alerts'
  scope: home
  params: {
    name: name
    location: location
    email: email
    insightsId: app.outputs.insightsId
    topicId: events ? listening!.outputs.topicId : ''
  }
}

output functionApp string = app.outputs.functionAppId
output storageAccount string = app.outputs.storageName

@description('The user that the functions are in an AKS cluster.')
output principalId string = app.outputs.principalId
