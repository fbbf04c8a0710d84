// All that the monitor can tell the proxy.
import type { Commands } from "../protocol/proxy/messages.js";
import { descriptorAt } from "../protocol/proxy/transport.js";
import type { Egress } from "./egress.js";
import { fetchUrl } from "./http/fetch.js";
import { Upstream } from "./http/upstream.js";
import { acceptDirect, listen } from "./listen.js";
import { joinInRun } from "./loopback.js";
import { serverCommands } from "./mcp/commands.js";
import { Network } from "./network.js";
import { found, type Handlers, type RunState } from "./state.js";
import { joinExposed } from "./tunnel.js";

/** Data that needs no change is not sent back. */
function ifChanged(before: Uint8Array | undefined, after: Uint8Array): { data?: Uint8Array } {
  return after === before ? {} : { data: after };
}

export function commandsFor(run: RunState): Handlers<keyof Commands> {
  const { scanner, cleaners, streams } = run;
  const cells = new Map<number, Egress>();
  return {
    configure: (settings) => scanner.configure(settings),
    watch({ values }) {
      for (const watched of values) {
        scanner.watch({ ...watched, value: Buffer.from(watched.value, "latin1") });
        cleaners.watch(watched);
      }
    },

    scan: ({ sink, data }) => ifChanged(data, scanner.check(sink, data)),
    openStream: ({ stream, sink, hold }) => streams.set(stream, scanner.stream(sink, { hold })),
    scanStream({ stream, data }) {
      const filter = found(streams, stream);
      if (!data) streams.delete(stream);
      return ifChanged(data, data ? filter.push(data) : filter.end());
    },

    openNetwork(args) {
      const network = new Network(run, args);
      const upstream = new Upstream(network);
      cells.set(network.handle, { network, upstream, identities: new Map(), connections: 0, requests: 0 });
    },
    closeNetwork({ network }) {
      cells.get(network)?.network[Symbol.dispose]();
      cells.delete(network);
    },
    listen: (args) => listen(found(cells, args.network), args.service, descriptorAt(args)),
    accept: (args) => acceptDirect(found(cells, args.network), args, descriptorAt(args)),
    async joinExposed(args) {
      const [visitor, inside] = [descriptorAt(args, 0), descriptorAt(args, 1)];
      const network = cells.get(args.network)?.network;
      if (network)
        await joinExposed(network, args.name, visitor, inside).catch((error: unknown) => network.report(error));
      else for (const descriptor of [visitor, inside]) descriptor[Symbol.dispose]();
    },
    joinInRun: (args) => joinInRun(descriptorAt(args, 0), descriptorAt(args, 1)),
    fetch: ({ network, url }, signal) => fetchUrl(found(cells, network).upstream, url, signal()),

    ...serverCommands(run, (network) => found(cells, network).upstream),
  };
}
