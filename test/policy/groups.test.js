// The ready-made groups, as decisions only: nothing is sent. A request that ends in `reads` has a body that only reads.
import assert from "node:assert/strict";
import test from "node:test";
import { NETWORK_GROUPS } from "../../dist/policy/presets/groups.js";
import { makeSite } from "../support/policy.js";

const OID = "ab".repeat(32);
const git = (repository) => [
  `GET ${repository}/info/refs?service=git-upload-pack`,
  `POST ${repository}/git-upload-pack`,
  `POST ${repository}/info/lfs/objects/batch reads`,
  `POST ${repository}/info/lfs/locks/verify`,
];
const gitWrites = (repository) =>
  ["git-receive-pack", "info/lfs/objects/batch", "info/lfs/locks"].map((route) => `POST ${repository}/${route}`);

const REQUESTS = {
  npm: {
    allow: [
      "GET registry.npmjs.org/@scope%2Fname",
      "GET registry.yarnpkg.com/name/-/name-1.0.0.tgz",
      "POST registry.npmjs.org/-/npm/v1/security/advisories/bulk",
      "POST registry.npmjs.org/-/npm/v1/security/audits/quick",
      "POST registry.yarnpkg.com/-/npm/v1/security/audits",
      "POST registry.yarnpkg.com/-/npm/v1/security/advisories/bulk",
      "GET repo.yarnpkg.com/4.5.0/packages/yarnpkg-cli/bin/yarn.js",
      "GET tuf-repo-cdn.sigstore.dev/timestamp.json",
      "GET nodejs.org/download/release/v22.0.0/node-v22.0.0-headers.tar.gz",
    ],
    deny: [
      "PUT registry.npmjs.org/name",
      "PUT registry.yarnpkg.com/name",
      "POST registry.npmjs.org/-/v1/login",
      "POST registry.yarnpkg.com/-/npm/v1/tokens",
      "GET registry.npmjs.org.example.test/name",
    ],
  },
  pypi: {
    allow: ["GET pypi.org/simple/name/", "HEAD files.pythonhosted.org/packages/a.whl"],
    deny: ["POST upload.pypi.org/legacy/", "POST pypi.org/legacy/"],
  },
  crates: {
    allow: [
      "GET index.crates.io/se/rd/serde",
      "GET static.crates.io/crates/serde/1.0.0/download",
      "GET static.rust-lang.org/dist/channel-rust-stable.toml.sha256",
      "GET static.rust-lang.org/rustup/release-stable.toml",
      "GET api.github.com/repos/rust-lang/crates.io-index/commits/HEAD",
      ...git("github.com/rust-lang/crates.io-index").slice(0, 2),
    ],
    deny: [
      "PUT crates.io/api/v1/crates/new",
      ...git("github.com/other/crates.io-index"),
      ...gitWrites("github.com/rust-lang/crates.io-index"),
      "git-upload-pack ssh://github.com/rust-lang/crates.io-index",
    ],
  },
  go: {
    allow: [
      "GET proxy.golang.org/golang.org/toolchain/@v/v0.0.1-go1.23.0.linux-amd64.zip",
      "GET sum.golang.org/lookup/rsc.io/quote@v1.5.2",
      "GET storage.googleapis.com/proxy-golang-org-prod/23434e8d708c9bd3-google.golang.org:api-v0.3.1.zip?Expires=1",
      "GET vuln.go.dev/index/db.json.gz",
    ],
    deny: [
      "PUT storage.googleapis.com/proxy-golang-org-prod/a.zip",
      "GET storage.googleapis.com/other/proxy-golang-org-prod/a.zip",
      "GET storage.googleapis.com/proxy-golang-org-prod-2/a.zip",
      "GET storage.googleapis.com/proxy-golang-org-prod%2Fa.zip",
      "GET storage.googleapis.com/?/proxy-golang-org-prod/",
      "GET other.storage.googleapis.com/proxy-golang-org-prod/a.zip",
      "GET http://storage.googleapis.com/proxy-golang-org-prod/a.zip",
    ],
  },
  maven: {
    allow: [
      "GET repo.maven.apache.org/maven2/org/apache/maven/apache-maven/3.9.9/apache-maven-3.9.9-bin.zip",
      "GET plugins.gradle.org/m2/a/b.pom",
      "HEAD services.gradle.org/distributions/gradle-8.10.2-bin.zip",
      "GET github.com/gradle/gradle-distributions/releases/download/v8.10.2/gradle-8.10.2-bin.zip",
      "GET release-assets.githubusercontent.com/github-production-release-asset/696192900/af13de0a?sig=1",
    ],
    deny: [
      "GET github.com/other/gradle-distributions/releases/download/v1/a.zip",
      "GET release-assets.githubusercontent.com/github-production-release-asset/6961929001/af13de0a",
      "PUT repo.maven.apache.org/maven2/a.jar",
    ],
  },
  rubygems: {
    allow: ["GET index.rubygems.org/versions", "GET rubygems.org/gems/rake-13.0.0.gem"],
    deny: ["POST rubygems.org/api/v1/gems"],
  },
  nuget: {
    allow: ["GET api.nuget.org/v3/index.json", "GET azuresearch-usnc.nuget.org/query?q=name"],
    deny: ["PUT www.nuget.org/api/v2/package"],
  },
  github: {
    allow: [
      ...git("github.com/a/b.git"),
      "POST github.com/a/b/git-upload-pack",
      "POST api.github.com/graphql reads",
      `GET github-cloud.githubusercontent.com/alambic/media/1/ab/ab/${OID}`,
      `POST lfs.github.com/a/b/objects/${OID}/verify`,
      "git-upload-pack ssh://github.com/a/b.git",
    ],
    ask: [
      ...gitWrites("github.com/a/b.git"),
      "POST api.github.com/graphql",
      `PUT github-cloud.s3.amazonaws.com/alambic/media/1/ab/ab/${OID}`,
      "git-receive-pack ssh://github.com/a/b.git",
    ],
    deny: [
      "POST api.github.com/gists",
      "POST api.github.com/gists reads",
      "POST api.github.com/graphql/x reads",
      "POST uploads.github.com/repos/a/b/releases/1/assets",
      "POST github.com/a/b/create/main/git-upload-pack",
      `PUT other.s3.amazonaws.com/alambic/media/${OID}`,
    ],
  },
  gitlab: {
    allow: [...git("gitlab.com/a/b/c.git"), "POST gitlab.com/api/graphql reads"],
    ask: [...gitWrites("gitlab.com/a/b.git"), `PUT gitlab.com/a/b.git/gitlab-lfs/objects/${OID}/3`],
    deny: ["POST gitlab.com/api/v4/projects/1/repository/files/git-upload-pack"],
  },
  bitbucket: {
    allow: [...git("bitbucket.org/a/b.git"), "GET bbuseruploads.s3.amazonaws.com/a/downloads/b.zip?Signature=1"],
    ask: gitWrites("bitbucket.org/a/b.git"),
    deny: ["POST api.bitbucket.org/2.0/snippets", "POST bbuseruploads.s3.amazonaws.com/"],
  },
  codeberg: {
    allow: [...git("codeberg.org/a/b.git"), "POST codeberg.org/a/b.git/info/lfs/verify"],
    ask: [...gitWrites("codeberg.org/a/b.git"), `PUT codeberg.org/a/b.git/info/lfs/objects/${OID}/3`],
    deny: ["POST codeberg.org/api/v1/repos/a/b/contents/git-upload-pack"],
  },
};

function effectOf({ network }, request) {
  const [, method, scheme = "https", host, path, reads] = /^(\S+) (?:(\w+):\/\/)?([^/]+)(\S*)( reads)?/.exec(request);
  const port = { https: 443, http: 80, ssh: 22 }[scheme];
  return network.decide({ method, scheme, host, path, port, onlyReads: reads && true }).effect;
}

test("each group opens what its clients request, asks about writes, and leaves the rest of a shared host closed", async (t) => {
  const site = makeSite(t);
  assert.deepEqual(Object.keys(REQUESTS), Object.keys(NETWORK_GROUPS));
  for (const [group, expected] of Object.entries(REQUESTS)) {
    const policy = await site.load({ user: { network: { groups: [group] } } });
    for (const [effect, requests] of Object.entries(expected))
      for (const request of requests) assert.equal(effectOf(policy, request), effect, `${group}: ${request}`);
  }
});

test("a rule of the policy settles a group's question, either way", async (t) => {
  const site = makeSite(t);
  const effects = async (rules, admin) => {
    const policy = await site.load({ user: { network: { groups: ["github"], ...rules } }, ...admin });
    return ["", " reads"].map((body) => effectOf(policy, `POST api.github.com/graphql${body}`));
  };
  assert.deepEqual(await effects({ allow: ["api.github.com"] }), ["allow", "allow"]);
  assert.deepEqual(await effects({ ask: ["api.github.com"] }), ["ask", "ask"]);
  assert.deepEqual(await effects({ deny: ["POST api.github.com"] }), ["deny", "deny"]);
  const admin = { ceiling: { network: { groups: ["github"] } } };
  assert.deepEqual(await effects({ allow: ["api.github.com"] }, { admin }), ["ask", "allow"]);
});
