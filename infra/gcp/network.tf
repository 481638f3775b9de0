# A subnet of their own, because an ingress rule can know the functions only by their addresses.
resource "google_compute_subnetwork" "egress" {
  count         = var.network == null ? 0 : 1
  project       = var.project
  region        = var.region
  name          = "${var.name}-egress"
  network       = var.network
  ip_cidr_range = var.egress_range
  depends_on    = [google_project_service.api]
}

resource "google_compute_firewall" "health" {
  count         = var.network == null ? 0 : 1
  project       = var.project
  name          = "${var.name}-health"
  network       = var.network
  source_ranges = concat([var.egress_range], var.autohealing ? ["35.191.0.0/16", "130.211.0.0/22"] : [])
  target_tags   = length(var.node_tags) > 0 ? var.node_tags : null
  allow {
    protocol = "tcp"
    ports    = concat([var.health_port], var.more_health_ports)
  }
  depends_on = [google_project_service.api]
}
