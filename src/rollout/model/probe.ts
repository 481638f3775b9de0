/** One request to a node's health port. */
export interface ProbeResult {
  readonly kind:
    | 'ok'
    /** It answered, and not with 2xx. */
    | 'failing'
    /** kube-proxy's 503 for a working node that is being deleted. No fault. */
    | 'ineligible'
    /** The host is there and nothing listens. */
    | 'refused'
    /** No answer in time, or no route. */
    | 'silent'
    /** We could not ask: no address yet, no permission, no socket, no time left. It says nothing of the node. */
    | 'unmeasured';
  readonly detail: string;
  /** Of an answer that fails. It is outside text. */
  readonly body?: string | undefined;
}

export interface CheckResult {
  /** `unknown`: could not measure. It holds a rollout, and never passes or fails it. */
  readonly verdict: 'pass' | 'fail' | 'unknown';
  readonly detail: string;
  /** For a check that compares: each series' value, by its node label. */
  readonly series?: ReadonlyMap<string, number> | undefined;
}
