locals {
  our_logs = "resource.type=\"cloud_run_revision\" resource.labels.service_name=~\"^${var.name}-(trigger|step|sweep)$\""
  alerts = {
    "halted"       = "a rollout has halted"
    "rolling-back" = "a rollout is rolling back"
    "pinned"       = "a pool was pinned to its good revision"
  }
}

resource "google_monitoring_notification_channel" "email" {
  count        = var.email == null ? 0 : 1
  project      = var.project
  display_name = var.name
  type         = "email"
  labels       = { email_address = var.email }
  depends_on   = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "rollout" {
  for_each              = local.alerts
  project               = var.project
  display_name          = "${var.name}: ${each.value}"
  combiner              = "OR"
  notification_channels = google_monitoring_notification_channel.email[*].id
  conditions {
    display_name = each.value
    condition_matched_log {
      filter           = "${local.our_logs} jsonPayload.kind=\"${each.key}\""
      label_extractors = { pool = "EXTRACT(jsonPayload.pool)" }
    }
  }
  alert_strategy {
    notification_rate_limit {
      period = "300s"
    }
  }
  depends_on = [google_project_service.api]
}

resource "google_logging_metric" "swept" {
  project    = var.project
  name       = "${var.name}-swept"
  filter     = "${local.our_logs} jsonPayload.kind=\"swept\""
  depends_on = [google_project_service.api]
}

resource "google_monitoring_alert_policy" "sweep" {
  project               = var.project
  display_name          = "${var.name}: no sweep has gone well for 15 minutes"
  combiner              = "OR"
  notification_channels = google_monitoring_notification_channel.email[*].id
  conditions {
    display_name = "no sweep"
    condition_threshold {
      filter                  = "resource.type=\"cloud_run_revision\" AND metric.type=\"logging.googleapis.com/user/${google_logging_metric.swept.name}\""
      comparison              = "COMPARISON_LT"
      threshold_value         = 1
      duration                = "300s"
      evaluation_missing_data = "EVALUATION_MISSING_DATA_ACTIVE"
      aggregations {
        alignment_period     = "600s"
        per_series_aligner   = "ALIGN_SUM"
        cross_series_reducer = "REDUCE_SUM"
      }
    }
  }

  # Alerting learns of a new log metric only after some minutes, which the functions take to build.
  depends_on = [google_cloud_scheduler_job.sweep, google_eventarc_trigger.audit, google_workflows_workflow.rollout]
}
