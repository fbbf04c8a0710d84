import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { listeningIn } from "../../../../dist/broker/monitor/network/loopback/host-ports.js";

/** As /proc/net/tcp and tcp6 print them, each with the loopback addresses that it stands for. */
const ADDRESSES = {
  "0100007F": ["127.0.0.1"],
  "00000000": ["127.0.0.1"],
  "3500007F": [],
  "7F000001": [],
  "00000000000000000000000001000000": ["::1"],
  "00000000000000000000000000000000": ["::1", "127.0.0.1"],
  "0000000000000000FFFF00000100007F": ["127.0.0.1"],
  B80D0120000000000000000001000000: [],
};
const hex = (port) => port.toString(16).toUpperCase().padStart(4, "0");

test("only a listening socket's own address and port count", () => {
  const port = fc.constantFrom(10, 2560, 65535);
  const address = fc.constantFrom(...Object.keys(ADDRESSES));
  const socket = fc.record({ address, port, peer: port, state: fc.constantFrom("0A", "01", "06") });
  const line = (one, index) =>
    `${`${index}`.padStart(4)}: ${one.address}:${hex(one.port)} ${one.address}:${hex(one.peer)} ${one.state} 00000000:0000000A`;
  const property = fc.property(fc.array(socket), port, (sockets, wanted) => {
    const table = ["  sl  local_address rem_address   st", ...sockets.map(line)].join("\n");
    const expected = sockets.flatMap((one) =>
      one.state === "0A" && one.port === wanted ? ADDRESSES[one.address] : [],
    );
    assert.deepEqual(listeningIn(table, wanted), expected);
  });
  fc.assert(property, { seed: 1 });
});
