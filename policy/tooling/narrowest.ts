// From a refused request to the value that allows it. Refusals and `policy learn` propose the same values.
import { formatAuthority, isAddress } from "../decide/address.js";
import type { EndpointFacts, ProgramFacts, ToolFacts } from "../model/facts.js";

const PLAIN = /^[^*?{}[\]\\$\p{C}\uFFFD]*[^*?{}[\]\\$\p{C}\uFFFD\s]$/u;

/** Whether a value means itself in a policy. A name that a cell chose must not become a pattern. */
export function meansItself(value: string): boolean {
  return PLAIN.test(value);
}

/** The same for an endpoint, where an IPv6 address stands in brackets. */
export function endpointMeansItself(value: string): boolean {
  return meansItself(value.replace(/^([^/]*(?:\/\/)?)\[[0-9a-f:.]+\]/, "$1v6"));
}

/** With no port where the scheme implies it. A look-up does not tell the port. */
export function authorityOf({ scheme, host, port = 443 }: EndpointFacts): string {
  const isUsual = port === (scheme === "http" ? 80 : 443) && !isAddress(host);
  return formatAuthority({ host, port: isUsual ? undefined : port });
}

/** Limited to the method and the path, if the facts have them. Undefined if only an uninspected tunnel would do. */
export function endpointValue(facts: EndpointFacts): string | undefined {
  const { scheme, host, port = 443, method, path } = facts;
  const authority = authorityOf(facts);
  if (scheme === "ssh") return `ssh://${authority}`;
  if (scheme === "tcp" && (port === 80 || port === 443)) return undefined;
  // The bare name would open SSH as well.
  const prefix = authority === formatAuthority({ host }) ? `${scheme}://` : "";
  const folder = method === undefined ? "" : (path?.split("?")[0] ?? "").replace(/\/$/, "");
  return `${method ? `${method} ` : ""}${prefix}${authority}${folder}`;
}

/** The program and its subcommand. Undefined if it has no name that a rule could hold. */
export function programValue({ installedAs, path, parsed, words, widenedBy = [] }: ProgramFacts): string | undefined {
  const [name = path] = installedAs;
  // A rule is split at white space, so "/opt/my tool" would allow the program /opt/my.
  if (!name || /[\s|;&<>`"'()]/.test(name)) return undefined;
  const [subcommand] = words;
  if (!parsed || !subcommand || !/^[a-z][a-z-]*$/.test(subcommand)) return name;
  // A rule with a subcommand does not cover these options unless it names them.
  const options = new Set(widenedBy.flatMap((spellings) => spellings.slice(0, 1)));
  return [name, subcommand, ...options].join(" ");
}

export function toolValue({ server, tool }: ToolFacts): string {
  return server === undefined ? tool : `${server}__${tool}`;
}
