// What the program puts into a page. A run is the report's JSON (docs/report.md), cut short, with
// the keys that src/render/html_*.c add.

export type Severity = "moderate" | "high" | "critical";

export interface Place {
  place: string;
  file?: string;
  line?: number;
  function?: string;
  source?: string;
}

export interface Site extends Place {
  bytes: number;
  resident_bytes: number;
  cow_bytes?: number;
  count?: number;
  estimated: boolean;
}

export interface Moment {
  at_s?: number;
  bytes: number;
  sites?: Site[];
  remainder?: Record<string, number>;
}

export interface Device {
  peak_bytes: number;
  peak_at_s?: number;
  limit_bytes?: number;
  limit_source?: string;
  reserved_peak_bytes?: number;
  utilization_percent?: number;
  peak_line?: Place;
  at_peak?: Site[];
  remainder?: Record<string, number>;
  by_operator?: Site[];
  at?: Moment;
  end?: Moment;
  balance?: Partial<Record<string, number>>;
}

export interface Outcome {
  kind: "exited" | "signaled" | "oom_killed" | "unknown";
  exit_code?: number;
  text?: string;
}

export interface Process {
  pid: number;
  parent?: number;
  command?: string;
  started_at_s: number;
  ended_at_s?: number;
  peak_bytes?: number;
  cpu_s?: number;
  outcome: Outcome;
  at_end?: Site[];
}

export interface Times {
  python_s?: number;
  native_s?: number;
  system_s?: number;
  wait_s?: number;
}

export interface Line extends Partial<Place>, Times {
  allocated_bytes?: number;
  allocation_count?: number;
  peak_bytes?: number;
  average_bytes?: number;
  copied_bytes?: number;
  gpu_s?: number;
  gpu_percent?: number;
  gpu_peak_bytes?: number;
  sparkline?: number[];
}

export interface Leak extends Place {
  device?: string;
  bytes_per_s?: number;
  likelihood?: number;
  growth_bytes?: number;
  bytes_per_step?: number;
  limit_in_s?: number;
  judged_by?: string;
}

export interface Step {
  name?: string;
  phase?: string;
  number?: number;
  duration_ms?: number;
  gpu_ms?: number;
  size?: number;
  pid?: number;
  peak_bytes?: number;
}

export interface Phase {
  phase?: string;
  count: number;
  total_ms?: number;
  mean_ms?: number;
  p50_ms?: number;
  p90_ms?: number;
  p99_ms?: number;
  tokens_per_s?: number;
}

export interface Work {
  name?: string;
  type?: string;
  total_ms: number;
  self_ms?: number;
  count: number;
}

export interface GpuTimes {
  window_ms: number;
  busy_ms: number;
  idle_ms: number;
  compute_ms?: number;
  communication_ms?: number;
  copy_ms?: number;
  communication_overlap_ms?: number;
}

export interface PlanRow {
  device?: string;
  training_step?: number;
  execution_step?: number;
  total_bytes?: number;
  used_bytes?: number;
  free_bytes?: number;
}

export interface Subtotal {
  name: string;
  bytes: number;
  at_peak_bytes?: number;
  most_bytes?: number;
}

export interface Patterns {
  buckets: { up_to_bytes?: number; count: number }[];
  common_sizes: { bytes: number; count: number }[];
  mean_bytes?: number;
  median_bytes?: number;
  allocations?: number;
  frees?: number;
}

/** Each number is the difference from the one before. */
export interface Points {
  ns: number[];
  bytes: number[];
}

export interface Band extends Partial<Place> {
  remainder?: string;
  estimated: boolean;
  bytes: number[];
}

export interface Chart {
  device: string;
  pid?: number;
  peak_ns: number;
  peak_bytes: number;
  levels: Points;
  moments: Points;
  reserved?: Points;
  bands: Band[];
}

export type FrameKind = "own" | "python" | "native" | "label" | "cut";
export type Frame = [kind: FrameKind, place: string, name?: string];

export interface Flame {
  measure: "resident" | "requested" | "cpu" | "wait";
  device?: string;
  total: number;
  /** Depth, frame and weight of each bar. A negative frame counts the levels cut there. */
  bars: number[];
}

export interface Listing {
  file: string;
  name: string;
  lines: [number, string][];
}

export interface Member {
  name: string;
  rank?: number;
  host?: string;
}

export interface Rank extends Member {
  outcome?: Outcome;
  peak_bytes?: number;
  gpu_peak_bytes?: number;
  step_ms?: number;
  collective_ms?: number;
  straggler_steps?: number;
  leak?: Place;
}

export interface Host {
  name: string;
  ranks: number[];
  peak_bytes?: number;
  peak_at_s?: number;
  limit_bytes?: number;
}

export interface Straggler extends Partial<Member> {
  step?: string;
  number?: number;
  lag_ms?: number;
  basis: string;
  median_ms: number;
  collective_ms?: number;
}

export interface Excess extends Place {
  bytes: number;
  median_bytes: number;
}

export interface Job {
  first_death?: Member & { was_stopped: boolean };
  lagging?: Member;
  worst: Partial<Record<"cpu" | "gpu", Member & { lines: Excess[] }>>;
  ranks: Rank[];
  hosts: Host[];
  stragglers: Straggler[];
}

/** A row for each rank. A cell is in thousandths of the map's highest figure; 0 is nothing. */
export interface Heat {
  duration_s: number;
  rank_count: number;
  names: string[];
  maps: { kind: "cpu" | "gpu" | "step" | "collective"; highest: number; rows: number[][] }[];
}

export interface Run {
  inputs: { path?: string; format: string; damage: { offset: number; what: string }[] }[];
  runs: [{ name?: string; rank?: number; steps_total_ms?: number; phases?: Phase[] }];
  command?: string;
  cause?: string;
  outcome?: Outcome;
  duration_s?: number;
  severity?: Severity;
  time?: Times & { cpu_s?: number; cores?: number };
  findings: { severity: Severity; title: string; evidence: string; advice: string }[];
  notices: string[];
  devices: Record<string, Device>;
  processes?: Process[];
  refused?: (Site & { device: string; at_s?: number; cause?: string; held?: Moment })[];
  spikes?: {
    device: string;
    at_s?: number;
    growth_bytes: number;
    bytes: Record<string, number>;
    checkpoint?: string;
    site?: Place;
  }[];
  checkpoints?: { name?: string; at_s?: number; bytes: Record<string, number> }[];
  jumps?: { from?: string; to?: string; at_s?: number; growth_bytes: number }[];
  steps?: Step[];
  gpu?: GpuTimes & { devices: Record<string, GpuTimes>; kernels: Work[] };
  operators?: Work[];
  annotations?: Work[];
  runtime_calls?: Work[];
  python_calls?: Work[];
  nodes?: Work[];
  node_types?: Work[];
  execution_steps?: PlanRow[];
  training_steps?: PlanRow[];
  lines?: Line[];
  functions?: Line[];
  files?: Line[];
  leaks?: Leak[];
  by_tag?: Subtotal[];
  by_device?: Subtotal[];
  child_peaks?: Subtotal[];
  old_blocks?: { tag?: string; device?: string; bytes: number; age_s?: number }[];
  patterns?: Patterns;
  jobs?: [Job];

  pid?: number;
  is_recorded: boolean;
  is_timed: boolean;
  is_finished: boolean;
  /** The lengths of the lists before they were cut. */
  counts: Partial<Record<string, number>>;
  step_places: { position: number; at_s?: number }[];
  listings: Listing[];
  charts: Chart[];
  flames: Flame[];
  heat?: Heat;
  frames: Frame[];
}

export interface Report {
  version: string;
  run_count: number;
  runs: Run[];
  unreadable: string[];
}

export type Unit = "bytes" | "ms" | "bytes_per_s";

export interface Delta extends Partial<
  Record<`${"before" | "after" | "change" | "error"}_${Unit}`, number>
> {
  name: string;
  run?: string;
  device?: string;
  source?: string;
  only?: "before" | "after";
  was?: { line?: number; source?: string };
  change_ratio?: number;
  before_count?: number;
  after_count?: number;
  changed: boolean;
  /** Another table has said the same. */
  echo?: boolean;
}

export interface Side {
  input: string;
  command?: string;
  moment: string;
  at_s?: number;
}

export interface Heading {
  key: string;
  title: string;
  noun: string;
  unit: Unit;
  is_total: boolean;
  changed: number;
  count: number;
}

export interface Comparison {
  version: string;
  diff: { before: Side; after: Side; changed: boolean; notices: string[] };
  headings: Heading[];
  timelines: { is_after: boolean; device: string; levels: Points }[];
  is_one_run: boolean;
}
