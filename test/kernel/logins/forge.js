// A forge on loopback with git, Git LFS and GitHub's API. Clients reach it by any name through its CONNECT proxy, so
// no name is looked up and nothing leaves the machine.
import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import http from "node:http";
import net from "node:net";
import { listen, privateCa, webServer } from "../egress/servers.js";

const NAMES = ["codeberg.org", "github.com", "api.github.com", "forge.test", "other.test"];
const LFS = "application/vnd.git-lfs+json";

const json = (response, status, value, type = "application/json") =>
  response.writeHead(status, { "content-type": type }).end(JSON.stringify(value));

function serveGit(world, root, { method, url, headers, body }, response) {
  const [path, query = ""] = url.split("?");
  const env = {
    PATH: process.env.PATH,
    GIT_PROJECT_ROOT: root,
    GIT_HTTP_EXPORT_ALL: "1",
    GIT_PROTOCOL: headers["git-protocol"],
    REMOTE_USER: "someone",
    REQUEST_METHOD: method,
    PATH_INFO: path,
    QUERY_STRING: query,
    CONTENT_TYPE: headers["content-type"],
    HTTP_CONTENT_ENCODING: headers["content-encoding"],
  };
  const { stdout } = spawnSync("git", ["http-backend"], { env, input: body, cwd: root, ...world.user.ids });
  const end = stdout.indexOf("\r\n\r\n");
  const head = String(stdout.subarray(0, end)).split("\r\n");
  const { Status = "200", ...fields } = Object.fromEntries(head.map((line) => line.split(": ")));
  response.writeHead(parseInt(Status), fields).end(stdout.subarray(end + 4));
}

/** As Gitea does, it hands the request's own login back for the transfers. */
function serveLfs(objects, { method, url, headers, body }, response) {
  const [, base, rest] = /^(.*\/info\/lfs)\/(.*)$/.exec(url);
  const oid = rest.split("/")[1];
  if (rest === "locks/verify") return json(response, 200, { ours: [], theirs: [] }, LFS);
  if (method === "GET") return response.end(objects.get(oid));
  if (method === "PUT" && createHash("sha256").update(body).digest("hex") === oid) {
    objects.set(oid, body);
    return response.end();
  }
  if (rest !== "objects/batch" || !headers["content-type"].startsWith(LFS)) return json(response, 422, {}, LFS);
  const { operation, objects: wanted } = JSON.parse(body);
  const action = ({ oid, size }) => {
    const link = {
      href: `https://${headers.host}${base}/objects/${oid}${operation === "upload" ? `/${size}` : ""}`,
      header: { Authorization: headers.authorization },
    };
    return { oid, size, authenticated: true, actions: { [operation]: link } };
  };
  return json(response, 200, { objects: wanted.map(action) }, LFS);
}

function serveApi({ url, headers, body }, response) {
  if (!url.endsWith("/graphql")) return json(response, 200, { echo: headers.authorization ?? "anonymous" });
  const isMutation = JSON.parse(body).query.startsWith("mutation");
  return json(response, 200, { data: isMutation ? { done: true } : { viewer: { login: "dev" } } });
}

/**
 * `logins` has the `user:password` that each path prefix takes. A wrong login is refused even where none is needed, and
 * only paths with `public` in them can be read without one.
 */
export async function startForge(t, world, logins) {
  const ca = await privateCa(world, NAMES.map((name) => `DNS:${name}`).join(","));
  const root = `${world.root}/forge`;
  const objects = new Map();
  function answer(request, response) {
    const { url, headers } = request;
    const pair = Object.entries(logins).findLast(([prefix]) => url.startsWith(prefix))[1];
    const token = pair.split(":")[1];
    const isApi = headers.host === "api.github.com" || url.startsWith("/api/");
    const accepted = isApi ? [`token ${token}`] : [pair, `x-access-token:${token}`].map((one) => `Basic ${btoa(one)}`);
    const isOpen = url.includes("public") && !url.includes("receive-pack") && headers.authorization === undefined;
    if (!isOpen && !accepted.includes(headers.authorization))
      return json(response.setHeader("www-authenticate", 'Basic realm="forge"'), 401, { message: "Bad credentials" });
    if (isApi) return serveApi(request, response);
    return url.includes("/info/lfs/") ? serveLfs(objects, request, response) : serveGit(world, root, request, response);
  }
  const web = await webServer(t, { tls: ca.tls, answer });
  const proxy = http.createServer().on("connect", (_request, client) => {
    const server = net.connect(web.port, "127.0.0.1").on("error", () => client.destroy());
    client.write("HTTP/1.1 200 OK\r\n\r\n");
    client
      .on("close", () => server.destroy())
      .pipe(server)
      .pipe(client);
  });
  const url = `http://127.0.0.1:${await listen(t, proxy)}`;
  return {
    root,
    seen: web.seen,
    objects,
    /** For the same clients outside a cell. */
    hostEnv: { https_proxy: url, GIT_SSL_CAINFO: ca.file, SSL_CERT_FILE: ca.file },
    policy: (toml) => world.policy(`[network]\nproxy = "${url}"\nca = ["${ca.file}"]\n${toml}`),
  };
}

/**
 * Runs a script in a cell. `answer` is what follows `approvals` for each question, or makes that from the question's
 * text. The result also has the questions' `asked` lines.
 */
export async function withAnswers(world, script, { flags = [], answer = "approve", ...options } = {}) {
  const run = world.startCellward(["run", "--ask", "wait", ...flags, "--", "bash", "-ec", script], options);
  const answered = new Set();
  run.child.stderr.on("data", () => {
    for (const [text, id] of run.output.stderr.matchAll(/cellward: approval (\w+)\n[^]*?approvals approve \1`/g)) {
      if (answered.size === answered.add(id).size) continue;
      const words = typeof answer === "string" ? answer : answer(text);
      void world.cellward(["approvals", ...words.split(" "), id]);
    }
  });
  const result = await run.done;
  return { ...result, asked: Array.from(result.stderr.matchAll(/ asks to (.*)/g), ([, line]) => line) };
}
