import assert from "node:assert/strict";
import test from "node:test";
import fc from "fast-check";
import { isBeneathUrl, isDownload, isPackageFileOf, repositoryOf } from "../../../dist/policy/decide/login-scope.js";

const at = (path, method = "GET") => ({ scheme: "https", host: "a.test", port: 443, method, path });

/** By registry: where its token is used with no question, where it asks, and where it is not used. */
const REGISTRIES = {
  "/": {
    free: ["/@corp%2Flib", "/user/-/user.js-1.0.0.tgz", "/-/whoami", "POST /-/npm/v1/security/advisories/bulk"],
    asks: [
      "PUT /-/package/lib/dist-tags/latest",
      "DELETE /lib/-rev/1",
      "POST /-/npm/v1/tokens",
      "POST /-/npm/v1/tokens;/-/npm/v1/security/audits",
      "POST /-/npm/v1/tokens?/-/npm/v1/security/audits",
      "/-/npm/v1/tokens",
      "/-/NPM%2Fv1;x/tokens",
      "/lib?_method=DELETE",
      "/artifactory/api/security/apiKey",
      "/artifactory/api/npm/corp/auth/scope",
      "/api/v4/projects/1/variables",
      "/api/v4/projects/1/repository/files/packages%2Fa/raw",
    ],
  },
  "/maven2/": { free: ["/maven2/com/corp/api/security/1/a.jar", "/maven2/com/corp/service/rest/1/a.pom"] },
  "/api/v4/packages/npm/": {
    free: ["/api/v4/packages/npm/@corp%2Flib", "/api/v4/projects/7/packages/npm/@corp/lib/-/@corp/lib-1.0.0.tgz"],
    none: [
      "/api/v4/packages/npm2/lib",
      "/api/v4/user",
      "/api/v4/user?/lib/-/lib-1.0.0.tgz",
      "/corp/lib/-/archive/1.0/lib-1.0.tgz",
      "/api/v4/user;/lib/-/lib-1.0.0.tgz",
      "PUT /api/v4/projects/7/packages/npm/lib/-/lib-1.0.0.tgz",
    ],
  },
  "/repository/py/simple": {
    free: [
      "/repository/py/simple/lib/",
      "/repository/py/packages/lib/1.0/my_lib-1.0.tar.gz",
      "/feed/pypi/download/lib/1.0/lib-1.0%2Bcpu-py3-none-any.whl.metadata",
    ],
    none: ["/corp/lib/archive/lib-1.0.tar.gz", "/repository/py/notes.txt", "/api/keys.whl"],
  },
  "/cargo/index/": { free: ["/cargo/api/v1/crates/lib/1.0.0/download"], none: ["PUT /cargo/api/v1/crates/new"] },
};

test("a registry's token serves its downloads freely, asks for the rest of its URL, and goes nowhere else", () => {
  for (const [registry, expected] of Object.entries(REGISTRIES))
    for (const [use, requests] of Object.entries(expected))
      for (const request of requests) {
        const [url, facts] = [new URL(`https://a.test${registry}`), at(...request.split(" ").reverse())];
        const works = isBeneathUrl(url, facts) || isPackageFileOf(url, facts);
        assert.equal(works ? (isDownload(facts) ? "free" : "asks") : "none", use, `${registry} ${request}`);
      }
});

test("a login works at one origin, and beneath whole names", () => {
  const path = fc.array(fc.constantFrom("a", "ab", "b"), { maxLength: 3 });
  const origin = fc.record({
    scheme: fc.constantFrom("https", "http"),
    host: fc.constantFrom("a.test", "b.a.test", "a.test.b"),
    port: fc.constantFrom(443, 80, 8443),
  });
  const property = fc.property(origin, origin, path, path, (own, other, prefix, names) => {
    const url = new URL(`${own.scheme}://${own.host}:${own.port}/${prefix.join("/")}`);
    const isSame = JSON.stringify(own) === JSON.stringify(other);
    const isBeneath = prefix.every((name, index) => names[index] === name);
    const facts = { method: "GET", path: `/${names.join("/")}` };
    assert.equal(isBeneathUrl(url, { ...own, ...facts }), isBeneath);
    assert.equal(isBeneathUrl(url, { ...other, ...facts }), isBeneath && isSame);
    assert.equal(isPackageFileOf(url, { ...other, method: "GET", path: "/x/-/x-1.tgz" }), isSame);
  });
  fc.assert(property, { seed: 18, numRuns: 300 });
});

test("git's login is for the routes of git and Git LFS", () => {
  const routes = ["info/refs?service=git-upload-pack", "git-receive-pack", "info/lfs/objects/batch", "objects/ab/cd"];
  for (const route of routes) assert.equal(repositoryOf(at(`/a/b.git/${route}`)), "a/b.git");
  assert.equal(repositoryOf(at("/info/refs")), "");
  for (const path of ["/api/v1/user/keys", "/a?/info/refs", "/api/keys;/info/refs", "/a/xinfo/refs"])
    assert.equal(repositoryOf(at(path)), undefined, path);
});
