terraform {
  required_version = ">= 1.6"
  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = "~> 7.33"
    }
  }
}

locals {
  # Spelled out, since the workflow needs the step's address and the step the workflow's.
  workflow = "projects/${var.project}/locations/${var.region}/workflows/${var.name}"
  packages = coalesce(var.packages, "${path.module}/../../build")
  environment = merge(var.environment, {
    NODEROLL_STATE    = "gs://${google_storage_bucket.state.name}"
    NODEROLL_WORKFLOW = local.workflow
  })
  deployed = merge(google_cloudfunctions2_function.function, { trigger = google_cloudfunctions2_function.trigger })
}

resource "google_project_service" "api" {
  for_each = toset([
    "artifactregistry", "cloudbuild", "cloudfunctions", "cloudresourcemanager", "cloudscheduler", "compute", "eventarc",
    "iam", "logging", "monitoring", "pubsub", "run", "secretmanager", "storage", "workflowexecutions", "workflows",
  ])
  project            = var.project
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

# Saved templates hold startup scripts, so the state is secret.
resource "google_storage_bucket" "state" {
  project                     = var.project
  name                        = "${var.project}-${var.name}"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  versioning {
    enabled = true
  }
  lifecycle_rule {
    condition {
      days_since_noncurrent_time = 7
    }
    action {
      type = "Delete"
    }
  }
  depends_on = [google_project_service.api]
}

# Apart from the state, so that the functions cannot write their own code.
resource "google_storage_bucket" "packages" {
  project                     = var.project
  name                        = "${var.project}-${var.name}-packages"
  location                    = var.region
  uniform_bucket_level_access = true
  public_access_prevention    = "enforced"
  force_destroy               = true
  depends_on                  = [google_project_service.api]
}

resource "google_storage_bucket_object" "package" {
  for_each = toset(["trigger", "step", "sweep"])
  bucket   = google_storage_bucket.packages.name
  name     = "${each.key}-${filesha256("${local.packages}/gcp-${each.key}.zip")}.zip"
  source   = "${local.packages}/gcp-${each.key}.zip"
}

# The first function of a region makes a bucket for sources, which two at once would race for. So one goes first.
resource "google_cloudfunctions2_function" "trigger" {
  project  = var.project
  location = var.region
  name     = "${var.name}-trigger"

  build_config {
    runtime         = "nodejs22"
    entry_point     = "trigger"
    service_account = google_service_account.account["build"].id
    source {
      storage_source {
        bucket = google_storage_bucket.packages.name
        object = google_storage_bucket_object.package["trigger"].name
      }
    }
  }

  service_config {
    service_account_email = google_service_account.account["trigger"].email
    available_memory      = "256Mi"
    timeout_seconds       = 120
    max_instance_count    = 2
    ingress_settings      = "ALLOW_INTERNAL_ONLY"
    environment_variables = merge(local.environment, { NODEROLL_BUDGET_SECONDS = 0 })
  }

  event_trigger {
    trigger_region        = var.region
    event_type            = "google.cloud.pubsub.topic.v1.messagePublished"
    pubsub_topic          = google_pubsub_topic.events.id
    retry_policy          = "RETRY_POLICY_RETRY"
    service_account_email = google_service_account.account["events"].email
  }

  depends_on = [google_project_iam_member.fixed]
}

moved {
  from = google_cloudfunctions2_function.function["trigger"]
  to   = google_cloudfunctions2_function.trigger
}

# These two are called over HTTP, and probe nodes.
resource "google_cloudfunctions2_function" "function" {
  for_each = {
    step  = { timeout = 300, budget = 50, instances = 100 }
    sweep = { timeout = 280, budget = 200, instances = 2 }
  }
  project  = var.project
  location = var.region
  name     = "${var.name}-${each.key}"

  build_config {
    runtime         = "nodejs22"
    entry_point     = each.key
    service_account = google_service_account.account["build"].id
    source {
      storage_source {
        bucket = google_storage_bucket.packages.name
        object = google_storage_bucket_object.package[each.key].name
      }
    }
  }

  service_config {
    service_account_email = google_service_account.account["step"].email
    available_memory      = var.step_memory
    timeout_seconds       = each.value.timeout
    max_instance_count    = each.value.instances
    ingress_settings      = "ALLOW_INTERNAL_ONLY"
    environment_variables = merge(local.environment, { NODEROLL_BUDGET_SECONDS = each.value.budget })

    # Only private addresses go through the network, so Google's APIs need no NAT.
    direct_vpc_egress = var.network != null ? "VPC_EGRESS_PRIVATE_RANGES_ONLY" : null
    dynamic "direct_vpc_network_interface" {
      for_each = google_compute_subnetwork.egress
      content {
        network    = var.network
        subnetwork = direct_vpc_network_interface.value.name
      }
    }
  }

  depends_on = [google_cloudfunctions2_function.trigger]
}

resource "google_workflows_workflow" "rollout" {
  project             = var.project
  region              = var.region
  name                = var.name
  description         = "One noderoll rollout. Start it by hand with {\"pool\": \"NAME\"}."
  service_account     = google_service_account.account["workflow"].id
  source_contents     = file("${path.module}/../../workflows/gcp/rollout.yaml")
  user_env_vars       = { STEP_URL = google_cloudfunctions2_function.function["step"].service_config[0].uri }
  deletion_protection = false
}
