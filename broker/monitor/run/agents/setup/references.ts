// Finds the files that instructions import, and that settings name.

/** `@path` outside code. Punctuation after it may belong to the sentence, so both readings are given. */
export function importsIn(markdown: string): string[] {
  const prose = markdown.replace(/^[ \t]*```[^]*?^[ \t]*```|`[^`\n]*`/gm, " ");
  const written = [...prose.matchAll(/(?<![^\s\xbf])@((?:\\ |[^ \t\r\n#\\\0]){1,1024})/g)];
  const paths = written.map(([, path = ""]) => path.replaceAll("\\ ", " "));
  return [...new Set(paths.flatMap((path) => [path, path.replace(/[.,;:!?)]{1,8}$/, "")]))].filter(Boolean);
}

/** What may be a path in a setting: the whole value, what it has in quotes, and each word that starts like one. */
export function pathsIn(value: string): string[] {
  const quoted = [...value.matchAll(/"([^"]+)"|'([^']+)'/g)].map(([, double, single]) => double ?? single ?? "");
  const words =
    value.replace(/["']/g, "").match(/(?<![\w}/.~])(?:~|\$HOME|\$\{HOME\}|\.)?\/[^ \t\r\n;|&<>(){}]+/g) ?? [];
  return [...new Set([value, ...quoted, ...words])].filter((path) => path !== "" && !path.includes("\0"));
}
