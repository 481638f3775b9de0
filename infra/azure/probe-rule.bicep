param name string
param securityGroup string
param source string
param ports int[]
param priority int

resource rule 'Microsoft.Network/networkSecurityGroups/securityRules@2023-09-01' = {
  name: '${securityGroup}/${name}-probes'
  properties: {
    description: 'Health probes from the functions of noderoll'
    priority: priority
    direction: 'Inbound'
    access: 'Allow'
    protocol: 'Tcp'
    sourceAddressPrefix: source
    sourcePortRange: '*'
    destinationAddressPrefix: 'VirtualNetwork'
    destinationPortRanges: map(ports, port => string(port))
  }
}
