locals {
  permissions = jsondecode(file("${path.module}/permissions.json"))
  projects    = toset(concat([var.project], var.pool_projects))
  member      = { for name, account in google_service_account.account : name => account.member }

  # The trigger reads pools and makes templates for followed images. Only the step changes a pool.
  pool_roles = {
    look = { holders = ["trigger", "step"], permissions = concat(local.permissions.look, var.gke ? local.permissions.lookAtGke : []) }
    roll = { holders = ["step"], permissions = concat(local.permissions.roll, var.gke ? local.permissions.rollGke : []) }
  }
  roles = merge(
    { for pair in setproduct(local.projects, keys(local.pool_roles)) :
      "${pair[0]}/${pair[1]}" => merge(local.pool_roles[pair[1]], { project = pair[0], name = pair[1] })
    },
    { dispatch = { project = var.project, name = "dispatch", holders = ["trigger", "step"], permissions = local.permissions.dispatch } },
  )
  grants = merge([for key, role in local.roles : { for holder in role.holders : "${key}/${holder}" => { role = key, holder = holder } }]...)
}

resource "google_service_account" "account" {
  for_each   = toset(["trigger", "step", "workflow", "events", "build"])
  project    = var.project
  account_id = "${var.name}-${each.key}"
  depends_on = [google_project_service.api]
}

resource "google_project_iam_custom_role" "role" {
  for_each    = local.roles
  project     = each.value.project
  role_id     = "${replace(var.name, "-", "_")}_${each.value.name}"
  title       = "${var.name}: ${each.value.name}"
  permissions = each.value.permissions
  depends_on  = [google_project_service.api]
}

resource "google_project_iam_member" "grant" {
  for_each = local.grants
  project  = local.roles[each.value.role].project
  role     = google_project_iam_custom_role.role[each.value.role].id
  member   = local.member[each.value.holder]
}

resource "google_project_iam_custom_role" "state" {
  project     = var.project
  role_id     = "${replace(var.name, "-", "_")}_state"
  title       = "${var.name}: state"
  permissions = local.permissions.state
  depends_on  = [google_project_service.api]
}

resource "google_storage_bucket_iam_member" "state" {
  for_each = toset(["trigger", "step"])
  bucket   = google_storage_bucket.state.name
  role     = google_project_iam_custom_role.state.id
  member   = local.member[each.key]
}

# Google checks that whoever gives a group a template may act as the service account in it.
resource "google_service_account_iam_member" "nodes" {
  for_each           = toset(var.node_service_accounts)
  service_account_id = "projects/-/serviceAccounts/${each.key}"
  role               = "roles/iam.serviceAccountUser"
  member             = local.member.step
}

# It may check the same of whoever makes a template, as the trigger does for a followed image.
resource "google_service_account_iam_member" "templates" {
  for_each           = toset(var.node_service_accounts)
  service_account_id = "projects/-/serviceAccounts/${each.key}"
  role               = "roles/iam.serviceAccountUser"
  member             = local.member.trigger
}

resource "google_secret_manager_secret" "own" {
  count     = var.own_kubeconfig ? 1 : 0
  project   = var.project
  secret_id = "${var.name}-kubeconfig"
  replication {
    auto {}
  }
  depends_on = [google_project_service.api]
}

resource "google_secret_manager_secret_iam_member" "own" {
  count     = length(google_secret_manager_secret.own)
  secret_id = google_secret_manager_secret.own[count.index].id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.member.step
}

resource "google_secret_manager_secret_iam_member" "kubeconfig" {
  for_each  = toset(var.kubeconfig_secrets)
  secret_id = each.key
  role      = "roles/secretmanager.secretAccessor"
  member    = local.member.step
}

resource "google_project_iam_member" "fixed" {
  for_each = { build = "roles/cloudbuild.builds.builder", events = "roles/eventarc.eventReceiver" }
  project  = var.project
  role     = each.value
  member   = local.member[each.key]
}

resource "google_cloud_run_service_iam_member" "invoker" {
  for_each = { trigger = "events", sweep = "events", step = "workflow" }
  project  = var.project
  location = var.region
  service  = local.deployed[each.key].name
  role     = "roles/run.invoker"
  member   = local.member[each.value]
}
