// Recognizes what git hands to a signing program for a commit or a tag. A signature over anything else could pass for
// one on a release, a login or a push, so whatever git itself would not write is rejected.

export interface SignedObject {
  readonly type: "commit" | "tag";
  /** The committer's or the tagger's address. */
  readonly email: string;
  /** The first line of a commit's message, or a tag's name. */
  readonly title: string;
}

export interface Rejected {
  /** One sentence. */
  readonly cause: string;
}

interface Header {
  readonly name: string;
  /** The lines that continue it are joined with line feeds. */
  readonly value: string;
}

const HEADER = /^([a-z][a-z0-9-]*) ([^]*)$/;
const HASH = /^(?:[0-9a-f]{40}|[0-9a-f]{64})$/;
const IDENT = /^[^<>\n]* <([^<>\n]*)> (?:0|[1-9]\d{0,18}) [+-]\d{4}$/;
const TYPE = /^(?:commit|tree|blob|tag)$/;
// eslint-disable-next-line no-control-regex -- git-check-ref-format(1) forbids these
const TAG_NAME = /^[^\x00-\x20\x7f~^:?*[\\]+$/;
const ENCODING = /^[\w.:+/-]+$/;
const MERGED_TAG = /^object ([0-9a-f]+)\ntype (?:commit|tag)\ntag [^\n]+(?:\n|$)/;
/** Each has one place. Elsewhere, two programs could disagree on which of two counts. */
const FIXED_NAME = /^(?:tree|parent|author|committer|encoding|object|type|tag|tagger|gpgsig.*)$/;

const malformed = (what: string): Rejected => ({ cause: `It is no well-formed commit or tag: ${what}.` });

/** `text` has one character for each byte, and so have the fields of the result. */
export function parseSignedObject(text: string): SignedObject | Rejected {
  if (text.startsWith("certificate version "))
    return { cause: "It is a push certificate, and only commits and tags are signed." };
  if (text.includes("\0")) return malformed("it holds a NUL byte");
  const end = text.indexOf("\n\n");
  if (end < 0) return malformed("no empty line ends its headers");

  const headers: Header[] = [];
  for (const lines of text.slice(0, end).split(/\n(?! )/)) {
    const [, name, value = ""] = HEADER.exec(lines) ?? [];
    if (name === undefined) return malformed("a line before its message is no header");
    headers.push({ name, value: value.replaceAll("\n ", "\n") });
  }
  return headers[0]?.name === "object" ? parseTag(headers) : parseCommit(headers, text.slice(end + 2));
}

function parseTag(headers: readonly Header[]): SignedObject | Rejected {
  if (headers.map(({ name }) => name).join(" ") !== "object type tag tagger")
    return malformed("a tag has the headers object, type, tag and tagger");
  const [object = "", type = "", name = "", tagger = ""] = headers.map(({ value }) => value);
  const email = IDENT.exec(tagger)?.[1];
  if (!HASH.test(object) || !TYPE.test(type)) return malformed("it names no object");
  if (!TAG_NAME.test(name)) return malformed("a tag cannot have this name");
  return email === undefined ? malformed("its tagger cannot be read") : { type: "tag", email, title: name };
}

function parseCommit(headers: readonly Header[], message: string): SignedObject | Rejected {
  let at = 0;
  const take = (name: string): string | undefined => (headers[at]?.name === name ? headers[at++]?.value : undefined);
  const tree = take("tree") ?? "";
  if (!HASH.test(tree)) return malformed("it names no tree");
  const isHash = (hash = ""): boolean => hash.length === tree.length && HASH.test(hash);
  for (let parent; (parent = take("parent")) !== undefined;)
    if (!isHash(parent)) return malformed("a parent is no hash of the tree's kind");
  if (!IDENT.test(take("author") ?? "")) return malformed("its author cannot be read");
  const email = IDENT.exec(take("committer") ?? "")?.[1];
  if (email === undefined) return malformed("its committer cannot be read");
  if (!ENCODING.test(take("encoding") ?? "UTF-8")) return malformed("its encoding cannot be read");
  // `git commit --amend` keeps the headers that other tools have added, such as `change-id`.
  for (const { name, value } of headers.slice(at)) {
    if (FIXED_NAME.test(name)) return malformed("a header is repeated or out of place");
    if (name === "mergetag" && !isHash(MERGED_TAG.exec(value)?.[1])) return malformed("its mergetag is no tag");
  }
  return { type: "commit", email, title: message.split("\n", 1).join("") };
}
