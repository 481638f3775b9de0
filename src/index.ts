// The library: the engine, the ports that an adapter implements, and what joins a config to them.

export { directProbe } from './adapters/http/probe.ts';
export { systemClock } from './adapters/local/clock.ts';
export { fileStore } from './adapters/local/file-store.ts';
export { clouds } from './config/clouds.ts';
export type { Config, PoolConfig } from './config/config.ts';
export { loadConfig } from './config/load.ts';
export * from './library/index.ts';
export type { Clock } from './ports/clock.ts';
export type { Cloud, CloudManifest, PoolSpec } from './ports/cloud.ts';
export type { Cluster } from './ports/cluster.ts';
export { Failure, type FailureKind } from './ports/failure.ts';
export type { Check, HealthProbe } from './ports/health.ts';
export type { Log, LogLine, Notice, Notifier } from './ports/notifier.ts';
export type { Attempt, ImageFeed, NodePool, Pool, ProviderUpgrade } from './ports/pool.ts';
export type { Store } from './ports/store.ts';
export type { Turn, Workflow } from './ports/workflow.ts';
export type { Payload } from './rollout/model/payload.ts';
export { defaultPolicy, type Policy } from './rollout/model/policy.ts';
export type { PoolHead, PoolNode, PoolView, Revision, Traits } from './rollout/model/pool.ts';
export { anyTime } from './rollout/model/schedule.ts';
export { connect } from './wiring/sites.ts';
