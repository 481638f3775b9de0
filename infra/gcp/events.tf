locals {
  # A trigger matches one method, and callers of the beta API are logged under its name.
  audited = setproduct(["v1", "beta"], [
    "instanceGroupManagers.patch", "instanceGroupManagers.setInstanceTemplate",
    "regionInstanceGroupManagers.patch", "regionInstanceGroupManagers.setInstanceTemplate",
    "images.insert", "images.deprecate",
  ])
}

# Compute Engine's events do not come from the region of their group, and a global trigger hears them from anywhere.
resource "google_eventarc_trigger" "audit" {
  for_each        = { for one in local.audited : "global ${join(" ", one)}" => "${one[0]}.compute.${one[1]}" }
  project         = var.project
  location        = "global"
  name            = "${var.name}-${substr(sha1(each.value), 0, 8)}"
  service_account = google_service_account.account["events"].email

  dynamic "matching_criteria" {
    for_each = {
      type        = "google.cloud.audit.log.v1.written"
      serviceName = "compute.googleapis.com"
      methodName  = each.value
    }
    content {
      attribute = matching_criteria.key
      value     = matching_criteria.value
    }
  }

  destination {
    cloud_run_service {
      service = local.deployed["trigger"].name
      region  = var.region
    }
  }
}

# For GKE's notifications, log sinks of other projects, and pipelines.
resource "google_pubsub_topic" "events" {
  project    = var.project
  name       = "${var.name}-events"
  depends_on = [google_project_service.api]
}

resource "google_cloud_scheduler_job" "sweep" {
  project          = var.project
  region           = var.region
  name             = "${var.name}-sweep"
  schedule         = "*/5 * * * *"
  attempt_deadline = "290s"
  http_target {
    http_method = "POST"
    uri         = local.deployed["sweep"].service_config[0].uri
    oidc_token {
      service_account_email = google_service_account.account["events"].email
    }
  }
}
