param name string
param location string
param email string
param insightsId string
param topicId string

// One rule, at the slowest pace, asks both questions: Azure bills each rule by how often it runs.
var trouble = join(
  [
    'traces'
    'extend what = tostring(parse_json(message).kind)'
    'summarize stopped = countif(what in ("halted", "rolling-back")), swept = countif(what == "swept")'
    'where stopped > 0 or swept == 0'
  ],
  ' | '
)

resource people 'Microsoft.Insights/actionGroups@2023-01-01' = {
  name: name
  location: 'global'
  properties: {
    groupShortName: name
    enabled: true
    emailReceivers: empty(email) ? [] : [{ name: 'email', emailAddress: email, useCommonAlertSchema: true }]
  }
}

resource logAlert 'Microsoft.Insights/scheduledQueryRules@2023-12-01' = {
  name: '${name}-stopped'
  location: location
  properties: {
    description: 'A rollout has halted or is rolling back, or for 15 minutes no sweep has gone well. Run: noderoll status --attention. If that shows nothing, read the log of the sweep function.'
    enabled: true
    severity: 1
    scopes: [insightsId]
    evaluationFrequency: 'PT15M'
    windowSize: 'PT15M'
    // It fires anew each time, so that one trouble hides no other.
    autoMitigate: false
    criteria: {
      allOf: [{ query: trouble, timeAggregation: 'Count', operator: 'GreaterThan', threshold: 0 }]
    }
    actions: { actionGroups: [people.id] }
  }
}

resource deadLetters 'Microsoft.Insights/metricAlerts@2018-03-01' = if (!empty(topicId)) {
  name: '${name}-dead-letters'
  location: 'global'
  properties: {
    description: 'An event could not be delivered. It is in the container dead-letters.'
    enabled: true
    severity: 2
    scopes: [topicId]
    targetResourceType: 'Microsoft.EventGrid/systemTopics'
    targetResourceRegion: 'global'
    evaluationFrequency: 'PT5M'
    windowSize: 'PT5M'
    criteria: {
      'odata.type': 'Microsoft.Azure.Monitor.SingleResourceMultipleMetricCriteria'
      allOf: [
        {
          criterionType: 'StaticThresholdCriterion'
          name: 'dead-letters'
          metricName: 'DeadLetteredCount'
          timeAggregation: 'Total'
          operator: 'GreaterThan'
          threshold: 0
        }
      ]
    }
    actions: [{ actionGroupId: people.id }]
  }
}
