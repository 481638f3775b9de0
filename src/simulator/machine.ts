import type { NodeState } from '../rollout/model/pool.ts';

/** What keeps a node from taking the old ones' pods or traffic, though its port and its Node look well. */
export type Unfitness = 'startup-taint' | 'cordoned' | 'no-gpu' | 'out-of-balancer';

export type Defect =
  | Unfitness
  | 'answers-503'
  | 'refuses'
  | 'hangs'
  | 'never-joins'
  | 'kubelet-ahead'
  | 'crashes-pods'
  | 'breaks-daemon'
  /** Ordinary pods stay in ContainerCreating. */
  | 'no-sandbox'
  | 'no-pull'
  /** Only the smoke test shows it. */
  | 'fails-smoke-test'
  /** Its port, Node and pods look well. Only a check can show it. */
  | 'fails-check';

export interface SimImage {
  readonly name: string;
  /** The type of machine that it is launched on. */
  readonly size?: string;
  readonly defect?: Defect | undefined;
  /** The defect shows only this long after a machine's boot. */
  readonly afterMs?: number | undefined;
  /** No defect: each machine is unfit in this way for a while after its boot. */
  readonly settles?: { readonly from: Unfitness; readonly afterMs: number } | undefined;
  /** Deregistered: nothing can launch it any more. */
  deleted?: boolean;
}

export interface Machine {
  readonly id: string;
  readonly zone: string;
  readonly image: SimImage;
  /** When it entered the group. */
  readonly launchedAt: number;
  /** How long it had run in a warm pool by then. The cloud counts that into its launch time. */
  readonly warmedMs?: number | undefined;
  state: NodeState;
  /** Its port answers and its kubelet runs, unless its image or a mishap says otherwise. */
  booted: boolean;
  bootedAt?: number;
  defect?: Defect | undefined;
  settling?: Unfitness | undefined;
  /** A person has cordoned its Node. */
  cordoned?: boolean;
  /** Spot has taken it, and the group has yet to notice. */
  reclaimed?: boolean;
  /** A fault of this one machine. */
  mishap?: 'dead' | 'answers-503' | undefined;
  protected: boolean;
}

export type Departure = 'deleted' | 'scaled-in' | 'rebalanced' | 'reclaimed' | 'detached';

export function shows({ defect, settling }: Machine, unfitness: Unfitness): boolean {
  return defect === unfitness || settling === unfitness;
}

export type PortState = 'ok' | 'failing' | 'refused' | 'silent';

/** What a request to the machine's health port meets. */
export function portOf({ state, booted, defect, mishap }: Machine): PortState {
  if (state === 'leaving' || state === 'starting' || mishap === 'dead' || defect === 'hangs') return 'silent';
  if (!booted || defect === 'refuses') return 'refused';
  return mishap === 'answers-503' || defect === 'answers-503' ? 'failing' : 'ok';
}
