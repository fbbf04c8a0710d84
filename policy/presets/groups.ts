// Ready-made lists for [network] groups and [flows] presets, in the policy's own notation.
import type { FlowLabel } from "../model/policy.js";

const downloads = (...places: string[]): string[] => places.map((place) => `GET,HEAD ${place}`);
const overTls = (...places: string[]): string[] => downloads(...places.map((place) => `https://${place}`));
const forge = (host: string, ...others: string[]): string[] => [...downloads(host, ...others), `ssh://${host}`];

/** GitHub's number for the repository gradle/gradle-distributions. It is part of the path of each release's files. */
const GRADLE_REPOSITORY = 696192900;

/** On a host that serves many owners, such as a bucket's, only the path of the group's own service is open. */
export const NETWORK_GROUPS: Readonly<Record<string, readonly string[]>> = {
  npm: [
    ...downloads("registry.npmjs.org", "registry.yarnpkg.com"),
    // Yarn's releases, the keys for `npm audit signatures`, and the headers that node-gyp builds against.
    ...overTls("repo.yarnpkg.com", "tuf-repo-cdn.sigstore.dev", "nodejs.org/download/release", "nodejs.org/dist"),
    "POST registry.npmjs.org/-/npm/v1/security",
    "POST https://registry.yarnpkg.com/-/npm/v1/security",
  ],
  pypi: downloads("pypi.org", "files.pythonhosted.org"),
  crates: [
    ...downloads("crates.io", "index.crates.io", "static.crates.io"),
    // rustup's toolchains, and the index that cargo fetches with git before version 1.70.
    ...overTls(
      "static.rust-lang.org",
      "github.com/rust-lang/crates.io-index/info/refs",
      "api.github.com/repos/rust-lang/crates.io-index/commits",
    ),
  ],
  go: [
    ...downloads("proxy.golang.org", "sum.golang.org"),
    // The proxy redirects to its bucket for large modules and for toolchains.
    ...overTls("storage.googleapis.com/proxy-golang-org-prod", "vuln.go.dev"),
  ],
  maven: [
    ...downloads("repo.maven.apache.org", "repo1.maven.org", "plugins.gradle.org", "plugins-artifacts.gradle.org"),
    // Gradle's wrapper is redirected to a release on GitHub.
    ...overTls(
      "services.gradle.org",
      "downloads.gradle.org",
      "github.com/gradle/gradle-distributions/releases/download",
      `release-assets.githubusercontent.com/github-production-release-asset/${GRADLE_REPOSITORY}`,
    ),
  ],
  rubygems: downloads("rubygems.org", "index.rubygems.org"),
  nuget: [...downloads("api.nuget.org"), ...overTls("azuresearch-usnc.nuget.org", "azuresearch-ussc.nuget.org")],
  github: [
    ...forge("github.com", "api.github.com", "codeload.github.com", "*.githubusercontent.com"),
    ...overTls("github-cloud.s3.amazonaws.com/alambic/media"),
  ],
  gitlab: forge("gitlab.com"),
  bitbucket: [...forge("bitbucket.org", "api.bitbucket.org"), ...overTls("bbuseruploads.s3.amazonaws.com")],
  codeberg: forge("codeberg.org"),
};

/** Requests with a body. Each path is matched whole: a forge's API has routes that end in a name of the caller's choice. */
export interface GroupCalls {
  /** A push still asks, as it does everywhere. */
  readonly allow: readonly string[];
  /** Allowed if the body only reads. Any other asks, unless a rule of the policy opens it. */
  readonly readOrAsk: readonly string[];
}

function forgeCalls(repository: string, { allow = [], readOrAsk = [] }: Partial<GroupCalls> = {}): GroupCalls {
  const post = (...paths: string[]): string[] => paths.map((path) => `POST ${repository}/${path}`);
  return {
    allow: [...post("git-upload-pack", "git-receive-pack", "info/lfs/locks/verify"), ...allow],
    readOrAsk: [...post("info/lfs/objects/batch", "info/lfs/locks", "info/lfs/locks/*/unlock"), ...readOrAsk],
  };
}

/** What a group opens beside its list above. */
export const GROUP_CALLS: Readonly<Record<string, GroupCalls>> = {
  crates: { allow: ["POST https://github.com/rust-lang/crates.io-index/git-upload-pack"], readOrAsk: [] },
  github: forgeCalls("github.com/*/*", {
    allow: ["POST https://lfs.github.com/*/*/objects/*/verify"],
    // Anyone can have an upload signed for a repository of their own, so an object asks unless an approved batch names it.
    readOrAsk: ["POST https://api.github.com/graphql", "PUT https://github-cloud.s3.amazonaws.com/alambic/media/**"],
  }),
  // Groups nest, and git is redirected to the name with `.git`.
  gitlab: forgeCalls("gitlab.com/**/*.git", {
    readOrAsk: ["POST https://gitlab.com/api/graphql", "PUT https://gitlab.com/**/*.git/gitlab-lfs/objects/*/*"],
  }),
  bitbucket: forgeCalls("bitbucket.org/*/*"),
  codeberg: forgeCalls("codeberg.org/*/*", {
    allow: ["POST https://codeberg.org/*/*/info/lfs/verify"],
    readOrAsk: ["PUT https://codeberg.org/*/*/info/lfs/objects/*/*"],
  }),
};

/** What an agent's own process requests at its start, with no setting to stop it. While closed, it is not worth a question. */
export const AGENTS_NEWS: readonly string[] = overTls(
  "raw.githubusercontent.com/openai/codex/main/announcement_tip.toml",
);

type Labelled = { readonly files?: string[]; readonly hosts?: string[]; readonly tools?: string[] };

export const FLOW_PRESETS: Readonly<Record<string, Partial<Record<FlowLabel, Labelled>>>> = {
  web: { untrusted: { hosts: ["*"], tools: ["fetch"] } },
  forges: { untrusted: { hosts: ["api.github.com", "gitlab.com/api", "api.bitbucket.org", "codeberg.org/api"] } },
  workspace: { private: { files: ["."] } },
};
