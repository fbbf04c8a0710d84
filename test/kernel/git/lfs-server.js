// A Git LFS server on loopback, with the batch API and basic transfers.
import { createHash } from "node:crypto";
import { webServer } from "../egress/servers.js";

const TYPE = "application/vnd.git-lfs+json";

/** `transfer` names the adapter that it chooses. */
export async function lfsServer(t, transfer = "basic") {
  const objects = new Map();
  function entryFor(operation, { oid, size }) {
    if (operation === "download" && !objects.has(oid)) return { oid, size, error: { code: 404, message: "absent" } };
    if (operation === "upload" && objects.has(oid)) return { oid, size };
    return { oid, size, actions: { [operation]: { href: `${server.url}/data/${oid}` } } };
  }
  function answer({ method, url, headers, body }, response) {
    const oid = /^\/data\/(\w{64})$/.exec(url)?.[1];
    if (method === "POST" && url.endsWith("/objects/batch") && headers.accept.startsWith(TYPE)) {
      const { operation, objects: wanted } = JSON.parse(body);
      const reply = { transfer, objects: wanted.map((one) => entryFor(operation, one)) };
      response.writeHead(200, { "content-type": TYPE }).end(JSON.stringify(reply));
    } else if (method === "PUT" && createHash("sha256").update(body).digest("hex") === oid) {
      objects.set(oid, body);
      response.end();
    } else if (method === "GET" && objects.has(oid)) response.end(objects.get(oid));
    else response.writeHead(404).end();
  }
  const server = await webServer(t, { answer });
  return { ...server, objects };
}
