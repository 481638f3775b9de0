variable "project" {
  description = "Where noderoll runs."
  type        = string
}

variable "region" {
  description = "Of the functions, the workflow and the bucket."
  type        = string
}

variable "name" {
  description = "Begins the name of everything here."
  type        = string
  default     = "noderoll"
  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{2,19}$", var.name))
    error_message = "Use 3 to 20 lower-case letters, digits and hyphens."
  }
}

variable "packages" {
  description = "The folder that `npm run bundle gcp` wrote to."
  type        = string
  default     = null
}

variable "network" {
  description = "The name of the nodes' VPC network. Without it, health.via: direct cannot reach them."
  type        = string
  default     = null
}

variable "egress_range" {
  description = "A free /24 in that network, for the functions' own subnet."
  type        = string
  default     = "10.124.0.0/24"
}

variable "health_port" {
  description = "The port that the firewall opens to the functions."
  type        = number
  default     = 10256
}

variable "more_health_ports" {
  description = "Those of pools that have another."
  type        = list(number)
  default     = []
}

variable "node_tags" {
  description = "The network tags of the nodes. Empty opens the port on every instance in the network."
  type        = list(string)
  default     = []
}

variable "autohealing" {
  description = "Also opens the port to Google's own probes."
  type        = bool
  default     = false
}

variable "node_service_accounts" {
  description = "The addresses of the nodes' service accounts. A rollback fails without them."
  type        = list(string)
}

variable "pool_projects" {
  description = "Other projects that hold pools."
  type        = list(string)
  default     = []
}

variable "pool_regions" {
  description = "Has no effect: the triggers hear every region."
  type        = list(string)
  default     = []
}

variable "gke" {
  description = "Lets the functions read GKE clusters and upgrade their node pools."
  type        = bool
  default     = false
}

variable "kubeconfig_secrets" {
  description = "The paths of Secret Manager secrets that the config names."
  type        = list(string)
  default     = []
}

variable "own_kubeconfig" {
  description = "Makes the secret NAME-kubeconfig, for clusters that are not GKE."
  type        = bool
  default     = false
}

variable "environment" {
  description = "Variables that the config names, such as a Slack URL."
  type        = map(string)
  default     = {}
  sensitive   = true
}

variable "step_memory" {
  description = "Raise it for pools of thousands of nodes; it also buys CPU."
  type        = string
  default     = "512Mi"
}

variable "email" {
  description = "Gets the alerts."
  type        = string
  default     = null
}
