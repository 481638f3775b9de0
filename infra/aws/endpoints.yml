AWSTemplateFormatVersion: "2010-09-09"
Transform: AWS::LanguageExtensions
Description: >-
  A way to the AWS APIs for a VPC without NAT. A stack of its own, since an endpoint serves the whole VPC, may exist
  already, and is billed by the hour.

Parameters:
  VpcId:
    Type: AWS::EC2::VPC::Id
  VpcCidr:
    Description: An endpoint takes over its service's name in the whole VPC, so all of the VPC must be let in
    Type: String
  SubnetIds:
    Description: At most one a zone
    Type: List<AWS::EC2::Subnet::Id>
  RouteTableIds:
    Description: Of the functions' subnets, for the S3 gateway. Empty if they have one
    Type: CommaDelimitedList
    Default: ""
  Services:
    Description: noderoll infra finds those that the pools need
    Type: CommaDelimitedList
    Default: autoscaling,ec2,states

Conditions:
  NeedsS3: !Not [!Equals [!Join ["", !Ref RouteTableIds], ""]]

Resources:
  EndpointSecurityGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: AWS API endpoints
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - { IpProtocol: tcp, FromPort: 443, ToPort: 443, CidrIp: !Ref VpcCidr }

  S3Gateway:
    Type: AWS::EC2::VPCEndpoint
    Condition: NeedsS3
    Properties:
      VpcId: !Ref VpcId
      ServiceName: !Sub "com.amazonaws.${AWS::Region}.s3"
      RouteTableIds: !Ref RouteTableIds
      Tags: [{ Key: noderoll-stack, Value: !Ref "AWS::StackName" }]

  Fn::ForEach::Interfaces:
    - Service
    - !Ref Services
    - Endpoint${Service}:
        Type: AWS::EC2::VPCEndpoint
        Properties:
          VpcId: !Ref VpcId
          VpcEndpointType: Interface
          ServiceName: !Sub "com.amazonaws.${AWS::Region}.${Service}"
          PrivateDnsEnabled: true
          Tags: [{ Key: noderoll-stack, Value: !Ref "AWS::StackName" }]
          SubnetIds: !Ref SubnetIds
          SecurityGroupIds: [!Ref EndpointSecurityGroup]
