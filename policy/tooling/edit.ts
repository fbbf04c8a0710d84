// Adds one item to a list in a policy file, and leaves every other character as it is.
import { type AST, getStaticTOMLValue, parseTOML } from "toml-eslint-parser";
import { keyName } from "../language/source.js";

type Holder = AST.TOMLTopLevelTable | AST.TOMLTable | AST.TOMLInlineTable;

/** The lines of a rule in a list that is written as `[[network.allow]]`. */
function asTable(section: string | undefined, item: string): string[] {
  const [, method, host, path] = /^(?:([a-z]+(?:, ?[a-z]+)*)\s+)?((?:\w+:\/\/)?[^/]+)(\/.*)?$/is.exec(item) ?? [];
  const endpoint = { host, methods: method?.split(/, ?/), paths: path && [path] };
  const keys = section === "network" ? endpoint : section === "programs" ? { program: item } : { tool: item };
  return Object.entries(keys).flatMap(([key, value]) => (value ? [`${key} = ${JSON.stringify(value)}`] : []));
}

export function addToList(original: string, path: readonly string[], item: string): string {
  const mark = original.startsWith("\uFEFF") ? "\uFEFF" : "";
  const text = original.slice(mark.length);
  const end = text.includes("\r\n") ? "\r\n" : "\n";
  const quoted = JSON.stringify(item);
  const insert = (offset: number, added: string): string => mark + text.slice(0, offset) + added + text.slice(offset);
  const leadsHere = (keys: readonly (string | number)[]): boolean => keys.every((key, index) => key === path[index]);
  const lineEnd = (offset: number): number => offset + (/^[^\r\n]*/.exec(text.slice(offset))?.[0].length ?? 0);

  function within(holder: Holder, depth: number): string | undefined {
    const pairs = [...holder.body].filter((node) => node.type === "TOMLKeyValue");
    const keysOf = (pair: AST.TOMLKeyValue): string[] => [...path.slice(0, depth), ...getStaticTOMLValue(pair.key)];
    const pair = pairs.find((one) => leadsHere(keysOf(one)));
    if (pair?.value.type === "TOMLInlineTable") return within(pair.value, keysOf(pair).length);
    if (pair?.value.type === "TOMLArray") {
      const last = pair.value.elements.at(-1);
      if (!last) return insert(pair.value.range[0] + 1, quoted);
      if (last.loc.start.line === pair.loc.start.line) return insert(last.range[1], `, ${quoted}`);
      // At the top, since the last item may lack its comma or carry a comment.
      const first = pair.value.elements[0] ?? last;
      return insert(first.range[0], `${quoted},${end}${" ".repeat(first.loc.start.column)}`);
    }
    const line = `${keyName(path.slice(depth))} = [${quoted}]`;
    if (holder.type === "TOMLInlineTable")
      return insert(holder.range[0] + 1, ` ${line}${pairs.length > 0 ? "," : " "}`);
    const sibling = pairs.findLast((one) => keysOf(one)[depth] === path[depth]);
    if (!sibling && depth < path.length - 1) return undefined;
    return insert(lineEnd((sibling ?? pairs.at(-1) ?? holder).range[1]), end + line);
  }

  const [top] = parseTOML(text).body;
  if (top.body.some((node) => node.type === "TOMLTable" && keyName(node.resolvedKey) === keyName([...path, 0])))
    return insert(text.length, ["", `[[${keyName(path)}]]`, ...asTable(path[0], item), ""].join(end));
  const table = top.body
    .filter((node): node is AST.TOMLTable => node.type === "TOMLTable" && leadsHere(node.resolvedKey))
    .sort((a, b) => b.resolvedKey.length - a.resolvedKey.length)[0];
  const fresh = `${text.endsWith("\n") ? "" : end}${end}[${keyName(path.slice(0, -1))}]${end}${keyName(path.slice(-1))} = [${quoted}]${end}`;
  return within(table ?? top, table?.resolvedKey.length ?? 0) ?? insert(text.length, fresh);
}
