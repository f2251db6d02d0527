// What the server sends. Times are milliseconds since 1970.

export interface About {
  /** Whether it shows a source file, and has no store. */
  simulator: boolean;
  writable: boolean;
  machines: Machine[];
  /** What keeps the source file, as it is now, from being simulated. */
  mistakes: string[];
}

export interface Machine {
  name: string;
  /** Oldest first. A version's `revision` changes when its graph may have. */
  versions: { version: number; status: string | null; revision: number }[];
}

export type EdgeKind = "start" | "event" | "automatic" | "timer" | "failure" | "timeout";

export interface Graph {
  definition: Definition;
  /** The state's name at each `data-node`; empty for other nodes. */
  nodes: string[];
  /** The edge at each `data-edge`. */
  edges: { kind: EdgeKind; from: number; to: number }[];
}

export interface Definition {
  states: State[];
  events: { name: string; payload?: string }[];
  rows: { source: string; trigger: "arrival" | { event: string } | { timer: object } }[];
}

export interface State {
  name: string;
  label?: string;
  parent?: string;
  terminal?: boolean;
  defer?: string[];
  regions?: string[];
}

export interface Simulation {
  /** Those of the answers asked for that fit the table. */
  answers: number[];
  adopted: string | null;
  state: string;
  /** The states that its regions are in. */
  active: string[];
  status: "running" | "finished" | "parked";
  prompt: Prompt | null;
  effects: string[];
  story: { heading: Heading; notes: [string, Tone][] }[];
  visited: string[];
  edges: number[];
  /** The states in which an instance can be adopted. */
  external: string[];
  broken: BrokenRule[];
}

export interface Prompt {
  about: "trigger" | "guard" | "action" | "parked";
  subject: string | null;
  /** An option that cannot be chosen says why. */
  options: { label: string; barred: string | null }[];
}

export interface BrokenRule {
  rule: string;
  complaint: string;
  is_warning: boolean;
  /** Where the path that breaks it begins, and its answers in a thorough simulation. */
  adopted: string | null;
  answers: number[];
  is_whole: boolean;
}

export type Status = "running" | "finished" | "failed" | "timed_out";

export interface Census {
  counts: { state: string; status: Status; instances: number }[];
  /** The same for the states inside regions, whose instances `counts` has under the state around them. */
  in_regions: Census["counts"];
  /** How often each edge was taken. */
  traffic: number[];
}

export interface Summary {
  id: string;
  state: string;
  entering: string | null;
  status: Status;
  /** Why it is parked. */
  cause: string | null;
  updated_at: number;
}

export interface Listing {
  instances: Summary[];
  more: boolean;
}

/** The instances that are parked in one state for one reason. */
export interface Group {
  state: string;
  cause: string;
  /** The first one's cause, in full. */
  example: string;
  members: { id: string; step: number }[];
}

export interface Causes {
  /** The largest first. */
  groups: Group[];
  more: boolean;
}

/** The stays in one state that have ended, in milliseconds. */
export interface StateTimes {
  state: string;
  stays: number;
  median: number | null;
  p95: number | null;
  total: number;
  /** The instances in it that have gone longest without a change. */
  idle: { id: string; since: number }[];
}

export interface Times {
  states: StateTimes[];
  began: number;
  /** Whether the measurement has ended. */
  is_whole: boolean;
  instances: number;
  /** How many instances it has come past, and of how many it has read the journal. */
  listed: number;
  journals: number;
}

/** An instance with work that no engine has taken up. */
export interface Overdue {
  id: string;
  state: string;
  version: number;
  since: number;
  /** Why it cannot be read, if it cannot. */
  unreadable: string | null;
}

export interface Instance extends Summary {
  version: number;
  created_at: number;
  /** JSON, as text so that no number loses a digit. */
  context: string;
  step: number;
  /** The leaves that it is in. */
  active: string[];
  /** One for each region that is at an action. */
  activities: Activity[];
  timers: { trigger: string; state: string; due: number }[];
  effects: string[];
  inbox_len: number;
  inbox: { event: string; payload: string | null; actor: string | null; deferred: boolean; at: number }[];
  indexes: [name: string, values: string[]][];
  family: Family;
}

export interface Family {
  parent: { machine: string; id: string } | null;
  children: { machine: string; counts: Census["counts"] }[];
}

export interface Backlog {
  /** `incomplete` says why an index cannot be searched yet. */
  indexes: { name: string; incomplete: string | null }[];
  feeds: { name: string; changes: number; behind: number }[];
  early_mail: { index: string; value: string; event: string; at: number }[];
}

export interface Activity {
  action: string;
  failures: number;
  takeovers: number;
  retry_at: number | null;
  /** When the engine that runs it counts as dead, unless it renews its lease. */
  leased_until: number | null;
}

export interface Entry {
  kind: string;
  source: string;
  target: string | null;
  /** The edge that it took, if it is on the graph. */
  edge: number | null;
}

export type Tone = "good" | "bad" | "warn" | "undo" | "operator" | "open";

export interface Heading {
  title: string;
  way: string;
  tone: Tone;
  cause: string | null;
}

/** A step, and the one to compare its context with if that can have changed. */
export interface Moment {
  step: number;
  unchanged_at: number | null;
}

export interface Note extends Moment {
  text: string;
  tone: Tone;
  attempt: number | null;
  cause: string | null;
}

/** A transition, or something else that happened. */
export interface Chapter extends Moment {
  heading: Heading;
  notes: Note[];
  at: number;
  first_step: number;
  /** The event that it took or dropped. */
  consumes: string | null;
  actor: string | null;
  payload: string | null;
}

export interface History {
  /** Oldest first, as are the chapters. */
  entries: Entry[];
  chapters: Chapter[];
  /** Whether there are earlier steps to ask for. */
  more: boolean;
  /** Whether the earliest steps have been deleted. */
  trimmed: boolean;
}

/** What a page shows. The address holds it. */
export interface Place {
  machine?: string;
  version?: string;
  state?: string;
  status?: string;
  after?: string;
  id?: string;
  /** An index and a value, to list the instances that have it. */
  index?: string;
  value?: string;
  /** An instance and its machine, to list its children. */
  parent?: string;
  parent_machine?: string;
  /** `cause`, for the parked instances in groups, or `time`, for where the time goes. */
  by?: string;
  answers?: string;
  adopted?: string;
  thorough?: string;
  /** The broken rule whose path is being followed. */
  rule?: string;
}

/** What each page is given. */
export interface Visit {
  about: About;
  machine: Machine;
  place: Place;
  /** Fires when the reader goes elsewhere. */
  signal: AbortSignal;
  /** Has the page refreshed at once. */
  reload: () => void;
}

/** Makes a page, as the function that fetches and draws it. That is called again and again, never twice at once. */
export type Page = (visit: Visit) => () => Promise<void>;
