// Git's commit and tree objects, as far as is needed to find a file in a commit.

export interface TreeEntry {
  /** As git stores it: `100644`, `100755`, `120000`, `40000` or `160000`. */
  readonly mode: string;
  readonly hash: string;
}

export function treeOfCommit(commit: Buffer): string | undefined {
  return /^tree ([0-9a-f]{40,64})\n/.exec(commit.toString("latin1", 0, 128))?.[1];
}

/** By name, in Latin-1. Undefined if the tree is malformed. */
export function parseTree(tree: Buffer, hashBytes: number): Map<string, TreeEntry> | undefined {
  const entries = new Map<string, TreeEntry>();
  for (let at = 0; at < tree.length;) {
    const end = tree.indexOf(0, at);
    const [, mode, name] = /^([0-7]{5,6}) (.+)$/s.exec(tree.toString("latin1", at, Math.max(end, at))) ?? [];
    at = end + 1 + hashBytes;
    if (mode === undefined || name === undefined || at > tree.length) return undefined;
    entries.set(name, { mode, hash: tree.toString("hex", end + 1, at) });
  }
  return entries;
}
