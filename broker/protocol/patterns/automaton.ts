// The one pattern matcher, over the components of a path, the labels of a host or the name of a program. Patterns
// share a tree, and a state is the set of its nodes that a name has reached. Both are built only as far as names lead:
// the default policy has over a thousand patterns, and a run meets few of them.
import { POLICY_LIMITS } from "../limits.js";
import { pathText, type RawPath } from "../../../native/binding/raw-path.js";
import { WildcardIndex, type Wildcard, type WildcardPart } from "./wildcard.js";

/** Gives the names of the files that a name may be a copy of. */
export type Originals = (name: string) => readonly string[];

interface NameSegment {
  readonly kind: "name" | "wildcard";
  readonly text: string;
  /** For a wildcard with classes or escapes: what `text` was parsed into. Case is not folded in these. */
  readonly parts?: readonly WildcardPart[];
  readonly anyCase?: boolean;
  /** With this it matches the names of copies of such a file, in any case, and not the file's own name. */
  readonly copies?: Originals;
}

/** Any number of components, but none of `except`. */
interface AnyDepthSegment {
  readonly kind: "any-depth";
  readonly except?: ReadonlySet<string>;
}

export type Segment = NameSegment | AnyDepthSegment;
export type Pattern = readonly Segment[];
export const ANY_DEPTH: Segment = { kind: "any-depth" };

/**
 * Makes the caller's state. `matched` are the values of the patterns that match the whole path so far, and `ahead`
 * those of the patterns that have matched its last name, whether or not they end there.
 */
export type Describe<Value, State> = (matched: Value[], ahead: Value[], child: (name: string) => State) => State;

/** Stands for each of its patterns with `prefix` before it. They cost nothing until a path has matched the prefix. */
export interface Group<Value> {
  readonly prefix: Pattern;
  readonly members: readonly (readonly [readonly Pattern[], Value])[];
}

/** A pattern or a group's prefix, with its position among all patterns. */
type Entry<Value> = {
  readonly position: number;
  readonly pattern: Pattern;
  /** The number of segments before `pattern`. */
  readonly offset: number;
} & ({ readonly value: Value } | Pick<Group<Value>, "members">);

interface Node<Value> {
  readonly segment?: Segment;
  /** The number of segments that lead here. */
  readonly depth: number;
  /** The patterns that lead here, in order. */
  readonly entries: Entry<Value>[];
  branches?: Branches<Value>;
}

interface Branches<Value> {
  readonly matched: Value[];
  readonly ahead: Value[];
  readonly loops: Node<Value>[];
  readonly exact: Edges<Value>;
  readonly folded: Edges<Value>;
  readonly copies: Map<Originals, Edges<Value>>;
}

/** The ways on from one node that compare names in the same manner. */
interface Edges<Value> {
  readonly depth: number;
  readonly entries: Entry<Value>[];
  nodes?: { readonly name: Map<string, Node<Value>>; readonly wildcard: WildcardIndex<Node<Value>> };
}

/** Names that a case-folding file system takes for one become equal: `.VSCode`, and `.vſcode` too. */
function fold(name: string): string {
  if (!/[\x80-\xff]/.test(name)) return name.toLowerCase();
  const text = pathText(name as RawPath).normalize("NFD");
  return text
    .replace(/\p{Default_Ignorable_Code_Point}/gu, "")
    .toUpperCase()
    .toLowerCase();
}

/** Adds the entries that a group stands for, once its prefix is matched. */
function addMembers<Value>(
  into: Entry<Value>[],
  members: Group<Value>["members"],
  first: number,
  offset: number,
): void {
  let position = first;
  for (const [patterns, value] of members)
    for (const pattern of patterns) into.push({ position: position++, pattern, offset, value });
}

function entriesAt<Value>({ entries, depth }: Node<Value>): Entry<Value>[] {
  const all: Entry<Value>[] = [];
  for (const entry of entries)
    if ("members" in entry && entry.pattern.length === depth) addMembers(all, entry.members, entry.position, depth);
    else all.push(entry);
  return all;
}

function valuesOf<Value>(entry: Entry<Value>): Value[] {
  return "value" in entry ? [entry.value] : entry.members.map(([, value]) => value);
}

function branchesOf<Value>(node: Node<Value>): Branches<Value> {
  return (node.branches ??= sortEntries(node));
}

function sortEntries<Value>(node: Node<Value>): Branches<Value> {
  const { depth } = node;
  const noEdges = (): Edges<Value> => ({ depth, entries: [] });
  const branches: Branches<Value> = {
    matched: [],
    ahead: [],
    loops: [],
    exact: noEdges(),
    folded: noEdges(),
    copies: new Map(),
  };
  const { matched, ahead, loops, copies } = branches;
  const isName = node.segment !== undefined && node.segment.kind !== "any-depth";
  if (isName) for (const value of node.entries.flatMap(valuesOf)) if (ahead.at(-1) !== value) ahead.push(value);
  for (const entry of entriesAt(node)) {
    const segment = entry.pattern[depth - entry.offset];
    if (!segment) matched.push(...valuesOf(entry));
    else if (segment.kind === "any-depth") {
      const loop = loops.find((known) => known.segment === segment);
      if (loop) loop.entries.push(entry);
      else loops.push({ segment, depth: depth + 1, entries: [entry] });
    } else if (segment.copies) {
      const edges = copies.get(segment.copies) ?? noEdges();
      copies.set(segment.copies, edges);
      edges.entries.push(entry);
    } else (segment.anyCase ? branches.folded : branches.exact).entries.push(entry);
  }
  return branches;
}

function nodesBehind<Value>({ depth, entries }: Edges<Value>): NonNullable<Edges<Value>["nodes"]> {
  const byText = { name: new Map<string, Node<Value>>(), wildcard: new Map<string, Node<Value>>() };
  const wildcards: { pattern: Wildcard; value: Node<Value> }[] = [];
  for (const entry of entries) {
    const segment = entry.pattern[depth - entry.offset] as NameSegment;
    const text = segment.anyCase || segment.copies ? fold(segment.text) : segment.text;
    const known = byText[segment.kind].get(text);
    if (known) {
      known.entries.push(entry);
      continue;
    }
    const node = { segment, depth: depth + 1, entries: [entry] };
    byText[segment.kind].set(text, node);
    if (segment.kind === "wildcard") wildcards.push({ pattern: segment.parts ?? text, value: node });
  }
  return { name: byText.name, wildcard: new WildcardIndex(wildcards) };
}

function follow<Value>(ways: readonly Edges<Value>[], name: string, reached: Node<Value>[]): void {
  for (const edges of ways) {
    edges.nodes ??= nodesBehind(edges);
    const node = edges.nodes.name.get(name);
    if (node) reached.push(node);
    edges.nodes.wildcard.collect(name, reached);
  }
}

/** The ways on from all the nodes of a state, so that a name is folded once, and not once for each node. */
interface Ways<Value> {
  readonly exact: Edges<Value>[];
  readonly folded: Edges<Value>[];
  readonly copies: (readonly [Originals, Edges<Value>[]])[];
}

function waysFrom<Value>(nodes: readonly Node<Value>[]): Ways<Value> {
  const all = nodes.map(branchesOf);
  const leadsOn = ({ entries }: Edges<Value>): boolean => entries.length > 0;
  const kinds = new Set(all.flatMap(({ copies }) => [...copies.keys()]));
  return {
    exact: all.map(({ exact }) => exact).filter(leadsOn),
    folded: all.map(({ folded }) => folded).filter(leadsOn),
    copies: [...kinds].map((kind) => [kind, all.flatMap(({ copies }) => copies.get(kind) ?? [])]),
  };
}

function nodesReached<Value>({ exact, folded, copies }: Ways<Value>, name: string): Node<Value>[] {
  const reached: Node<Value>[] = [];
  follow(exact, name, reached);
  if (folded.length > 0) follow(folded, fold(name), reached);
  for (const [originalsOf, edges] of copies)
    for (const original of originalsOf(name)) follow(edges, fold(original), reached);
  return reached;
}

/** The first pattern that leads to a node and the node's depth tell it from every other. */
const firstOf = ({ entries }: Node<unknown>): number => entries[0]?.position ?? 0;

/** Gives the state before the first component. States are shared: equal sets of nodes give the same object. */
export function automaton<Value, State>(
  patterns: readonly (readonly [Pattern, Value] | Group<Value>)[],
  describe: Describe<Value, State>,
): State {
  const states = new Map<string, { state: State; steps: Map<string, State> }>();
  let remembered = 0;

  function remember(entries: number): void {
    remembered += entries;
    if (remembered <= POLICY_LIMITS.matcherMemoryEntries) return;
    for (const { steps } of states.values()) steps.clear();
    states.clear();
    remembered = 0;
  }

  function stateOf(reached: Node<Value>[]): State {
    const closure = new Set(reached);
    for (const node of closure) for (const loop of branchesOf(node).loops) closure.add(loop);
    const nodes = [...closure].sort((a, b) => firstOf(a) - firstOf(b) || a.depth - b.depth);
    const key = nodes.map((node) => `${firstOf(node)}.${node.depth}`).join();
    const known = states.get(key);
    if (known) return known.state;

    const loops = nodes.filter((node) => node.segment?.kind === "any-depth");
    const stops = (node: Node<Value>, name: string): boolean =>
      node.segment?.kind === "any-depth" && node.segment.except?.has(name) === true;
    const steps = new Map<string, State>();
    let ways: Ways<Value> | undefined;
    let otherwise: State | undefined;

    // Most names match nothing. They all lead to one state, and take no memory.
    function child(name: string): State {
      const taken = steps.get(name);
      if (taken !== undefined) return taken;
      const hits = nodesReached((ways ??= waysFrom(nodes)), name);
      let stopped = false;
      for (const loop of loops) stopped ||= stops(loop, name);
      if (hits.length === 0 && !stopped) return (otherwise ??= stateOf(loops));
      const next = stateOf([...hits, ...loops.filter((loop) => !stops(loop, name))]);
      remember(1);
      steps.set(name, next);
      return next;
    }

    const matched = nodes.flatMap((node) => branchesOf(node).matched);
    const state = describe(
      matched,
      nodes.flatMap((node) => branchesOf(node).ahead),
      child,
    );
    remember(nodes.length + matched.length);
    states.set(key, { state, steps });
    return state;
  }

  const entries: Entry<Value>[] = [];
  let position = 0;
  for (const given of patterns) {
    if (!("prefix" in given)) {
      entries.push({ position: position++, pattern: given[0], offset: 0, value: given[1] });
      continue;
    }
    const members = given.members.filter(([some]) => some.length > 0);
    if (members.length > 0) entries.push({ position, pattern: given.prefix, offset: 0, members });
    for (const [some] of members) position += some.length;
  }
  return stateOf([{ depth: 0, entries }]);
}

/** The values of all patterns that match a whole list of components. */
export function lookup<Value>(patterns: readonly (readonly [Pattern, Value])[]): (names: readonly string[]) => Value[] {
  type State = { matched: Value[]; child(name: string): State };
  const start = automaton<Value, State>(patterns, (matched, _ahead, child) => ({ matched, child }));
  return (names) => names.reduce((state, name) => state.child(name), start).matched;
}
