// Where one of the user's own logins works, and which uses of a registry's token are downloads.
import { USERS_LOGIN_LIMITS } from "../../broker/protocol/limits.js";
import type { EndpointFacts } from "../model/facts.js";
import { normalizeHost, normalizeTarget } from "./address.js";

/** The calls by which npm, pnpm, Yarn and Bun look for advisories. */
const AUDIT = /\/-\/npm\/v1\/security\/(?:audits|audits\/quick|advisories\/bulk)$/;

/** What a GET finds here is the account or the server's administration, and often a further secret. */
const ACCOUNT = new RegExp(
  [
    String.raw`/-/(?:npm/v1/(?:tokens|user|hooks)|user|v1/(?:login|done))(?:/|$)`,
    // crates.io, RubyGems and Gitea; Artifactory; Nexus. A server may stand beneath one name, such as /artifactory.
    String.raw`^(?:/[^/]+)?/api/v1/(?:me|api_key|profile|users?|repos|orgs|admin)(?:[/.]|$)`,
    String.raw`^(?:/[^/]+)?/(?:api/(?:security|system|npm/auth|npm/[^/]+/auth/[^-])|access/api/)`,
    String.raw`^(?:/[^/]+)?/service/rest/`,
    // A forge's token for packages is the one for its repositories too.
    String.raw`^(?:/[^/]+)?/api/graphql|/info/refs$|/-/(?:raw|archive|jobs)/`,
  ].join("|"),
);
const GITLAB_API = /^(?:\/[^/]+)?\/api\/v4\//;
const GITLAB_PACKAGES = /^(?:\/[^/]+)?\/api\/v4\/(?:(?:projects|groups?)\/[^/]+\/(?:-\/)?)?packages\//;

/** Registries serve these outside the URL that the settings name, and clients send the token there. */
const PACKAGE_FILE = new RegExp(
  [
    String.raw`/([^/]+)/-/(?:@[^/]+/)?\1-\d[^/]*\.tgz$`,
    String.raw`/[\w.]+-\d[\w.!+]*(?:-[\w.]+){3,4}\.whl(?:\.metadata)?$`,
    String.raw`/[\w-]+-\d[\w.+-]*\.crate$|/crates/[\w-]+/\d[\w.+-]*/download$`,
  ].join("|"),
);
/** A forge makes such an archive of any repository, so it counts only beside a Python index. */
const SOURCE_ARCHIVE = /\/[\w.-]+-\d[\w.!+-]*\.(?:tar\.gz|zip)(?:\.metadata)?$/;

const pathOf = ({ path = "/" }: EndpointFacts): string => path.split("?", 1)[0] ?? "";
const isBeneath = (folder: string, path: string): boolean => `${path}/`.startsWith(folder.replace(/\/?$/, "/"));
const fetches = ({ method }: EndpointFacts): boolean => method === "GET" || method === "HEAD";

export function isAtOrigin(url: URL, { scheme, host, port }: EndpointFacts): boolean {
  const usualPort = scheme === "https" ? 443 : 80;
  return (
    url.protocol === `${scheme}:` && normalizeHost(url.hostname) === host && Number(url.port || usualPort) === port
  );
}

export function isBeneathUrl(url: URL, facts: EndpointFacts): boolean {
  const folder = normalizeTarget(url.pathname)?.path;
  return folder !== undefined && isAtOrigin(url, facts) && isBeneath(folder, pathOf(facts));
}

/** Whether it downloads a package's file from the host of the registry at `url`. */
export function isPackageFileOf(url: URL, facts: EndpointFacts): boolean {
  const path = pathOf(facts).replace(/%2F/g, "/").replace(/%40/g, "@").replace(/%2B/g, "+").replace(/%21/g, "!");
  // A server that cuts a path at `;`, or decodes it twice, would not see the file's name.
  if (!isAtOrigin(url, facts) || !fetches(facts) || /[;%]/.test(path)) return false;
  if (path.length > USERS_LOGIN_LIMITS.filePathCharacters) return false;
  const besideIndex = /^(.*\/)(?:\+?simple)\/?$/.exec(url.pathname)?.[1];
  const isSource = besideIndex !== undefined && isBeneath(besideIndex, path) && SOURCE_ARCHIVE.test(path);
  return (isSource || PACKAGE_FILE.test(path)) && isDownload(facts);
}

export function isDownload(facts: EndpointFacts): boolean {
  const path = pathOf(facts);
  // Some servers take a method from the query.
  if (/[?&;](?:_|%5F)method=/i.test(facts.path ?? "")) return false;
  // Read as the most lenient server would.
  const lenient = path
    .replace(/;[^/]*/g, "")
    .replace(/(?:%2F|%5C|\/)+/gi, "/")
    .toLowerCase();
  if (ACCOUNT.test(lenient) || (GITLAB_API.test(lenient) && !GITLAB_PACKAGES.test(path))) return false;
  return fetches(facts) || (facts.method === "POST" && AUDIT.test(path) && !path.includes(";"));
}

const GIT_ROUTE = new RegExp(
  String.raw`^/(.*?)/?(?<=/)(?:info/refs|git-(?:upload|receive)-pack|(?:info/lfs|gitlab-lfs)/.+|HEAD|` +
    // The dumb protocol, and an LFS server with a URL of its own.
    String.raw`objects/(?:batch|info/[\w-]+|pack/[\w.-]+|[0-9a-f]{2}/[0-9a-f]+|[0-9a-f]{64}(?:/\d+)?)|locks(?:/verify)?)$`,
);

/** The repository's path, if the request is one of git's or Git LFS's. Git's login works for no other. */
export function repositoryOf(facts: EndpointFacts): string | undefined {
  const path = pathOf(facts);
  return path.includes(";") ? undefined : GIT_ROUTE.exec(path)?.[1];
}
