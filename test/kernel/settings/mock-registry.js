// A private registry with one package for each kind of client. Like a real one, it answers nothing without the login.
import { createHash } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import https from "node:https";

const PACKAGES = String.raw`mkdir ../registry; cd ../registry
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout ca.key -out ca.pem -subj /CN=Corp 2> /dev/null
  openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out cert.pem -subj /CN=localhost \
    -CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:false 2> /dev/null
  mkdir -p package lib-1.0.0/src lib-1.0.0.dist-info corp.test/lib@v1.0.0
  echo '{"name":"@corp/lib","version":"1.0.0","scripts":{"postinstall":"touch script-ran"}}' > package/package.json
  tar czf npm.tgz package
  printf '[package]\nname = "lib"\nversion = "1.0.0"\n' > lib-1.0.0/Cargo.toml; touch lib-1.0.0/src/lib.rs
  tar czf lib.crate lib-1.0.0
  printf 'Metadata-Version: 2.1\nName: lib\nVersion: 1.0.0\n' > lib-1.0.0.dist-info/METADATA
  printf 'Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n' > lib-1.0.0.dist-info/WHEEL
  touch lib.py lib-1.0.0.dist-info/RECORD; echo 'module corp.test/lib' > corp.test/lib@v1.0.0/go.mod
  zip() { python3 -c 'import sys, zipfile; z = zipfile.ZipFile(sys.argv[1], "w"); [z.write(f) for f in sys.argv[2:]]' "$@"; }
  zip lib.whl lib.py lib-1.0.0.dist-info/*; zip go.zip corp.test/lib@v1.0.0/go.mod`;

const POM = `<project><modelVersion>4.0.0</modelVersion><groupId>corp</groupId><artifactId>lib</artifactId>
  <version>1.0.0</version><packaging>pom</packaging></project>`;

function pagesOf(file, origin) {
  const digest = (kind, name, form) => createHash(kind).update(file(name)).digest(form);
  const dist = {
    tarball: `${origin}/npm/@corp/lib/-/lib-1.0.0.tgz`,
    integrity: `sha512-${digest("sha512", "npm.tgz", "base64")}`,
  };
  const version = {
    name: "@corp/lib",
    version: "1.0.0",
    hasInstallScript: true,
    dist: { ...dist, shasum: digest("sha1", "npm.tgz", "hex") },
  };
  return {
    "/npm/@corp/lib": {
      name: "@corp/lib",
      "dist-tags": { latest: "1.0.0" },
      versions: { "1.0.0": version },
      time: { "1.0.0": "2020-01-01T00:00:00.000Z" },
    },
    "/npm/@corp/lib/-/lib-1.0.0.tgz": file("npm.tgz"),
    "/pypi/simple/lib/": `<!DOCTYPE html><a href="../../files/lib-1.0.0-py3-none-any.whl">lib-1.0.0-py3-none-any.whl</a>`,
    "/pypi/files/lib-1.0.0-py3-none-any.whl": file("lib.whl"),
    "/cargo/index/config.json": { dl: `${origin}/cargo/crates`, "auth-required": true },
    "/cargo/index/3/l/lib": {
      name: "lib",
      vers: "1.0.0",
      deps: [],
      features: {},
      cksum: digest("sha256", "lib.crate", "hex"),
    },
    "/cargo/crates/lib/1.0.0/download": file("lib.crate"),
    "/go/corp.test/lib/@v/v1.0.0.info": { Version: "v1.0.0" },
    "/go/corp.test/lib/@v/v1.0.0.mod": "module corp.test/lib\n",
    "/go/corp.test/lib/@v/v1.0.0.zip": file("go.zip"),
    "/maven/corp/lib/1.0.0/lib-1.0.0.pom": POM,
  };
}

/** Takes `token` alone, as a bearer token, or as the password of `dev`. `seen` has each request's path and login. */
export async function startRegistry(t, world, token) {
  const made = await world.host(PACKAGES);
  if (made.code !== 0) throw new Error(made.stderr);
  const file = (name) => fs.readFileSync(world.path(`../registry/${name}`));
  const accepted = [token, `Bearer ${token}`, `Basic ${btoa(`dev:${token}`)}`];
  const seen = [];
  const serve = (request, response) => {
    const { url, headers, socket } = request;
    const login = headers.authorization ?? headers["private-token"];
    seen.push({ url, login });
    if (!accepted.includes(login)) return response.writeHead(401, { "www-authenticate": 'Basic realm="corp"' }).end();
    const page = pagesOf(file, `${socket.encrypted ? "https" : "http"}://${headers.host}`)[decodeURIComponent(url)];
    if (page === undefined) return response.writeHead(404).end();
    const type = Buffer.isBuffer(page)
      ? "application/octet-stream"
      : typeof page === "string"
        ? "text/html"
        : "application/json";
    response.writeHead(200, { "content-type": type }).end(type.endsWith("json") ? JSON.stringify(page) : page);
  };
  const servers = [
    https.createServer({ key: file("key.pem"), cert: file("cert.pem") }, serve),
    http.createServer(serve),
  ];
  await Promise.all(servers.map((server) => once(server.listen(0, "127.0.0.1"), "listening")));
  t.after(() => servers.forEach((server) => server.close().closeAllConnections()));
  const [host, plainHost] = servers.map((server) => `localhost:${server.address().port}`);
  return { host, plainHost, seen, ca: world.path("../registry/ca.pem") };
}
