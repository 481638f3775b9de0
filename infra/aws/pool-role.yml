AWSTemplateFormatVersion: "2010-09-09"
Description: Lets a noderoll deployment in another account roll this account's tagged groups. A stack of its own.

Parameters:
  DeploymentAccount:
    Type: String
    AllowedPattern: "^[0-9]{12}$"
  DeploymentRegion:
    Type: String
  DeploymentName:
    Type: String
    Default: noderoll
  NodeRoles:
    Description: The ARNs of the roles in the nodes' instance profiles
    Type: CommaDelimitedList
  ImageParameters:
    Description: The ARNs of the SSM parameters that hold AMI IDs
    Type: CommaDelimitedList
    Default: ""

Conditions:
  HasImageParameters: !Not [!Equals [!Join ["", !Ref ImageParameters], ""]]

Resources:
  PoolRole:
    Type: AWS::IAM::Role
    Properties:
      RoleName: noderoll-pools
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal:
              AWS:
                - !Sub "arn:${AWS::Partition}:iam::${DeploymentAccount}:role/${DeploymentName}-trigger-${DeploymentRegion}"
                - !Sub "arn:${AWS::Partition}:iam::${DeploymentAccount}:role/${DeploymentName}-sweep-${DeploymentRegion}"
                - !Sub "arn:${AWS::Partition}:iam::${DeploymentAccount}:role/${DeploymentName}-step-${DeploymentRegion}"
            Action: sts:AssumeRole
      Policies:
        - PolicyName: pools
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Sid: Look
                Effect: Allow
                # None of these can be limited to a resource.
                Action:
                  - autoscaling:DescribeAutoScalingGroups
                  - autoscaling:DescribeAutoScalingInstances
                  - autoscaling:DescribeInstanceRefreshes
                  - autoscaling:DescribeLaunchConfigurations
                  - autoscaling:DescribeScalingActivities
                  - autoscaling:DescribeWarmPool
                  - cloudwatch:DescribeAlarms
                  - ec2:DescribeImages
                  - ec2:DescribeInstances
                  - ec2:DescribeLaunchTemplateVersions
                  - elasticloadbalancing:DescribeTargetGroups
                  - elasticloadbalancing:DescribeTargetHealth
                Resource: "*"
              - Sid: ReadImageParameters
                Effect: Allow
                Action: ssm:GetParameters
                Resource: !If
                  - HasImageParameters
                  - !Ref ImageParameters
                  - - !Sub "arn:${AWS::Partition}:ssm:*::parameter/aws/service/*"
                    - !Sub "arn:${AWS::Partition}:ssm:*:*:parameter/images/*"
              - Sid: FindClusters
                Effect: Allow
                Action: eks:DescribeCluster
                Resource: !Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"
              - Sid: WatchNodeGroups
                Effect: Allow
                Action: [eks:DescribeNodegroup, eks:DescribeUpdate, eks:ListUpdates]
                Resource:
                  - !Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:cluster/*"
                  - !Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*/*/*"
              - Sid: FollowImages
                Effect: Allow
                Action: ec2:CreateLaunchTemplateVersion
                Resource: !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:launch-template/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: ChangeTaggedGroups
                Effect: Allow
                Action:
                  - autoscaling:CancelInstanceRefresh
                  - autoscaling:EnterStandby
                  - autoscaling:ResumeProcesses
                  - autoscaling:SetDesiredCapacity
                  - autoscaling:SetInstanceProtection
                  - autoscaling:StartInstanceRefresh
                  - autoscaling:SuspendProcesses
                  - autoscaling:TerminateInstanceInAutoScalingGroup
                  - autoscaling:UpdateAutoScalingGroup
                Resource: !Sub "arn:${AWS::Partition}:autoscaling:*:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: UpdateTaggedNodeGroups
                Effect: Allow
                Action: [eks:UpdateNodegroupConfig, eks:UpdateNodegroupVersion]
                Resource: !Sub "arn:${AWS::Partition}:eks:*:${AWS::AccountId}:nodegroup/*/*/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: ReadConsoles
                Effect: Allow
                Action: ec2:GetConsoleOutput
                Resource: !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: DeleteWarmInstances
                Effect: Allow
                Action: ec2:TerminateInstances
                Resource: !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:instance/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: MakePinTemplates
                Effect: Allow
                Action: ec2:CreateLaunchTemplate
                Resource: !Sub "arn:${AWS::Partition}:ec2:*:${AWS::AccountId}:launch-template/*"
                Condition:
                  StringEquals: { aws:RequestTag/noderoll: managed }
              - Sid: ReadKubeconfigs
                Effect: Allow
                Action: secretsmanager:GetSecretValue
                Resource: !Sub "arn:${AWS::Partition}:secretsmanager:*:${AWS::AccountId}:secret:*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }
              - Sid: DecryptKubeconfigs
                Effect: Allow
                Action: kms:Decrypt
                Resource: !Sub "arn:${AWS::Partition}:kms:*:${AWS::AccountId}:key/*"
                Condition:
                  StringLike: { kms:ViaService: "secretsmanager.*.amazonaws.com*" }
              # For doctor.
              - Sid: CheckOwnPermissions
                Effect: Allow
                Action: [iam:GetRole, iam:SimulatePrincipalPolicy]
                Resource: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/noderoll-pools"
              - Sid: FindNodeRoles
                Effect: Allow
                Action: iam:GetInstanceProfile
                Resource: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:instance-profile/*"
              # noderoll never makes these three calls. AWS checks them when a group is pointed at a template, as a rollback does.
              - Sid: LaunchOnBehalfOfGroups
                Effect: Allow
                Action: ec2:RunInstances
                Resource: "*"
              - Sid: TagAtCreation
                Effect: Allow
                Action: ec2:CreateTags
                Resource: "*"
                Condition:
                  StringEquals:
                    ec2:CreateAction: [RunInstances, CreateLaunchTemplate]
              - Sid: PassNodeRoles
                Effect: Allow
                Action: iam:PassRole
                Resource: !Ref NodeRoles
                Condition:
                  StringLike: { iam:PassedToService: "ec2.amazonaws.com*" }

Outputs:
  RoleArn:
    Description: The value of `roleArn` for this account's pools
    Value: !GetAtt PoolRole.Arn
