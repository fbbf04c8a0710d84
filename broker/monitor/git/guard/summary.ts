// The summary's lines about protected files in commits and indexes.
import type { RawPath } from "../../../../native/binding/raw-path.js";
import { firstOf } from "../../../protocol/visible.js";
import type { GitReport } from "./context.js";
import { short, shortName } from "../../run/wording.js";

const NAMED_IN_GIT = 20;
const LINES = 20;
const CAUSE_CHARACTERS = 1000;

export function gitRows(
  workspace: RawPath,
  { removed, remaining, unchecked }: GitReport,
): [label: string, text: string][] {
  const name = (path: RawPath): string => shortName(workspace, path);
  const taken = [...removed].flatMap(([ref, { paths, hidden, from }]) => {
    const row = (files: ReadonlySet<RawPath>, why: string): string[] =>
      files.size > 0
        ? [`${firstOf([...files], name, NAMED_IN_GIT)} from ${firstOf([...from], (place) => short(place))}: ${why}`]
        : [];
    if (ref === undefined) return row(new Set([...paths, ...hidden]), "the real content of a lent file");
    return [
      ...row(paths, `protected, and not approved. To get a file back: \`git checkout ${ref} -- FILE\``),
      ...row(hidden, `a checkout of the cell's version would have replaced your secrets. It is kept in ${ref}`),
    ];
  });
  const staying = firstOf([...remaining], ([path, commit]) => `${name(path)} (${commit.slice(0, 12)})`, NAMED_IN_GIT);
  const causes = [...unchecked.values()].map(({ gitDir, text }) => `${name(gitDir)}: ${short(text, CAUSE_CHARACTERS)}`);
  return [
    ...rows("taken out", taken),
    ...rows(
      "in git",
      staying ? [`${staying}: protected, and not approved. Checking that commit out would write it`] : [],
    ),
    ...rows("unchecked", causes),
  ];
}

function rows(label: string, texts: readonly string[]): [string, string][] {
  const more = texts.length > LINES ? [`and ${texts.length - LINES} more: see \`git for-each-ref refs/cellward\``] : [];
  return [...texts.slice(0, LINES), ...more].map((text) => [label, text]);
}
