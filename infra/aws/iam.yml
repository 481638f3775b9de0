# Only the step can change a group, and only one tagged noderoll=managed.
Parameters:
  NodeRoles:
    Description: The ARNs of the roles in the nodes' instance profiles
    Type: CommaDelimitedList
    Default: ${param:nodeRoles, ''}
  ImageParameters:
    Description: The ARNs of the SSM parameters that hold AMI IDs
    Type: CommaDelimitedList
    Default: ${param:imageParameters, ''}
  PoolRoles:
    Description: The ARNs of the roles that pools name as roleArn
    Type: CommaDelimitedList
    Default: ${param:poolRoles, ''}

# An ARN names its partition, which a parameter's default cannot know.
Conditions:
  HasNodeRoles: !Not [!Equals [!Join ["", !Ref NodeRoles], ""]]
  HasImageParameters: !Not [!Equals [!Join ["", !Ref ImageParameters], ""]]
  HasPoolRoles: !Not [!Equals [!Join ["", !Ref PoolRoles], ""]]

Resources:
  RunPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: noderoll's own state, workflow and logs
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Sid: KeepState
            Effect: Allow
            Action: [s3:GetObject, s3:PutObject]
            Resource: !Sub "${StateBucket.Arn}/*"
          - Sid: ConfigIsReadOnly
            Effect: Deny
            Action: s3:PutObject
            Resource: !Sub "${StateBucket.Arn}/config.json"
          # Without this, S3 answers 403 for an object that does not exist.
          - Sid: ListState
            Effect: Allow
            Action: s3:ListBucket
            Resource: !GetAtt StateBucket.Arn
          - Sid: StartRollouts
            Effect: Allow
            Action: states:StartExecution
            Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:stateMachine:${self:custom.name}"
          - Sid: WatchRollouts
            Effect: Allow
            Action: states:DescribeExecution
            Resource: !Sub "arn:${AWS::Partition}:states:${AWS::Region}:${AWS::AccountId}:execution:${self:custom.name}:*"
          - Sid: Log
            Effect: Allow
            Action: [logs:CreateLogStream, logs:PutLogEvents]
            Resource: !Sub "arn:${AWS::Partition}:logs:${AWS::Region}:${AWS::AccountId}:log-group:/aws/lambda/${self:custom.name}-*"

  LookPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reads pools and follows images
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
          - Sid: ReachOtherAccounts
            Effect: Allow
            Action: sts:AssumeRole
            Resource: !If
              - HasPoolRoles
              - !Ref PoolRoles
              - - !Sub "arn:${AWS::Partition}:iam::*:role/noderoll-pools"

  ClusterPolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Reaches nodes and clusters
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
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
          # Lambda makes these calls to place a function in a VPC. The condition is true of Lambda, not of our code.
          - !If
            - InVpc
            - Sid: JoinVpc
              Effect: Allow
              Action:
                - ec2:AssignPrivateIpAddresses
                - ec2:CreateNetworkInterface
                - ec2:DeleteNetworkInterface
                - ec2:DescribeNetworkInterfaces
                - ec2:DescribeSubnets
                - ec2:UnassignPrivateIpAddresses
              Resource: "*"
              Condition:
                "Null": { lambda:SourceFunctionArn: "true" }
            - !Ref "AWS::NoValue"

  ChangePolicy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      Description: Replaces the nodes of tagged groups
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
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
          # For doctor.
          - Sid: CheckOwnPermissions
            Effect: Allow
            Action: [iam:GetRole, iam:SimulatePrincipalPolicy]
            Resource: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:role/${self:custom.name}-step-${AWS::Region}"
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
            Resource: !If
              - HasNodeRoles
              - !Ref NodeRoles
              - - !Sub "arn:${AWS::Partition}:iam::*:role/*node*"
                - !Sub "arn:${AWS::Partition}:iam::*:role/*Node*"
            Condition:
              StringLike: { iam:PassedToService: "ec2.amazonaws.com*" }

  TriggerRole:
    Type: AWS::IAM::Role
    Properties:
      # Named, so that a cluster or another account can trust it.
      RoleName: !Sub "${self:custom.name}-trigger-${AWS::Region}"
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref RunPolicy, !Ref LookPolicy]
      Policies:
        - PolicyName: dead-letters
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: sqs:SendMessage
                Resource: !GetAtt DeadLetters.Arn

  SweepRole:
    Type: AWS::IAM::Role
    Properties:
      # Named, so that a cluster or another account can trust it.
      RoleName: !Sub "${self:custom.name}-sweep-${AWS::Region}"
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref RunPolicy, !Ref LookPolicy, !Ref ClusterPolicy]
      Policies:
        - PolicyName: kept-machines
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: autoscaling:TerminateInstanceInAutoScalingGroup
                Resource: !Sub "arn:${AWS::Partition}:autoscaling:*:${AWS::AccountId}:autoScalingGroup:*:autoScalingGroupName/*"
                Condition:
                  StringEquals: { aws:ResourceTag/noderoll: managed }

  StepRole:
    Type: AWS::IAM::Role
    Properties:
      # Named, so that a cluster or another account can trust it.
      RoleName: !Sub "${self:custom.name}-step-${AWS::Region}"
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: { Service: lambda.amazonaws.com }
            Action: sts:AssumeRole
      ManagedPolicyArns: [!Ref RunPolicy, !Ref LookPolicy, !Ref ClusterPolicy, !Ref ChangePolicy]

Outputs:
  StepRoleArn:
    Value: !GetAtt StepRole.Arn
  SweepRoleArn:
    Value: !GetAtt SweepRole.Arn
