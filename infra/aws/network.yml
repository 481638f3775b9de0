# The step and the sweep probe nodes, so they go into the nodes' VPC. The trigger only calls AWS and stays outside.
Parameters:
  VpcId:
    Type: String
    Default: ${param:vpc, ''}
  SubnetIds:
    Type: CommaDelimitedList
    Default: ${param:subnets, ''}
  NodeSecurityGroup:
    Type: String
    Default: ${param:nodeSecurityGroup, ''}
  ClusterSecurityGroup:
    Type: String
    Default: ${param:clusterSecurityGroup, ''}
  HealthPort:
    Type: Number
    Default: ${param:healthPort, 10256}
  Ipv6:
    Description: For nodes that have no IPv4 address. Each of the subnets must have both kinds
    Type: String
    AllowedValues: ["true", "false"]
    Default: ${param:ipv6, 'false'}

Conditions:
  InVpc: !Not [!Equals [!Ref VpcId, ""]]
  OpensNodes: !And [!Condition InVpc, !Not [!Equals [!Ref NodeSecurityGroup, ""]]]
  OpensCluster: !And [!Condition InVpc, !Not [!Equals [!Ref ClusterSecurityGroup, ""]]]

Resources:
  FunctionSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: InVpc
    Properties:
      GroupDescription: The functions of noderoll
      VpcId: !Ref VpcId

  NodeHealthIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: OpensNodes
    Properties:
      Description: Health probes of noderoll
      GroupId: !Ref NodeSecurityGroup
      SourceSecurityGroupId: !Ref FunctionSecurityGroup
      IpProtocol: tcp
      FromPort: !Ref HealthPort
      ToPort: !Ref HealthPort

  ClusterIngress:
    Type: AWS::EC2::SecurityGroupIngress
    Condition: OpensCluster
    Properties:
      Description: Calls of noderoll to the API server
      GroupId: !Ref ClusterSecurityGroup
      SourceSecurityGroupId: !Ref FunctionSecurityGroup
      IpProtocol: tcp
      FromPort: 443
      ToPort: 443

extensions:
  StepLambdaFunction:
    Properties:
      # The largest pools need more; see docs/aws.md.
      MemorySize: ${param:stepMemory, 512}
      VpcConfig: !If
        - InVpc
        - SecurityGroupIds: [!Ref FunctionSecurityGroup]
          SubnetIds: !Ref SubnetIds
          Ipv6AllowedForDualStack: !Ref Ipv6
        - !Ref "AWS::NoValue"
  SweepLambdaFunction:
    Properties:
      VpcConfig: !If
        - InVpc
        - SecurityGroupIds: [!Ref FunctionSecurityGroup]
          SubnetIds: !Ref SubnetIds
          Ipv6AllowedForDualStack: !Ref Ipv6
        - !Ref "AWS::NoValue"

Outputs:
  FunctionSecurityGroup:
    Condition: InVpc
    Value: !Ref FunctionSecurityGroup
