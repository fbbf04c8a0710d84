// A cell runs under two filters, and the kernel takes the stricter answer. One cannot do: libseccomp has no way to
// say "this call, except with these arguments".
import { FILTER_FLAG, type Condition, type Filter, type FilterRule } from "../../native/binding/filter.js";
import type { Requests } from "../../policy/presets/devices.js";
import type { CellSpec } from "./spec.js";
import * as calls from "./system-calls.js";

const [SOL_SOCKET, SO_LINGER] = [1, 13];

const is = (argument: number, value: number, mask = 0xffffffff): Condition => ({ argument, mask, value });
const allow = (call: string, ...when: Condition[]): FilterRule => ({ call, action: "allow", when });
const refuse = (call: string, ...when: Condition[]): FilterRule => ({ call, action: "EPERM", when });

export function allowlist(deviceRequests: readonly Requests[] = []): Filter {
  const rules = [
    ...Object.values(calls.ALLOWED).flatMap((group) => group.map((call) => allow(call))),
    ...calls.PRIVILEGED.map((call) => refuse(call)),
    ...calls.SOCKETS.flatMap(({ family, protocols }) => protocols.map((p) => allow("socket", is(0, family), is(2, p)))),
    allow("socketpair", is(0, calls.SOCKET_PAIR_FAMILY)),
    ...calls.FCNTL_RANGES.map(({ first, count }) => allow("fcntl", is(1, first, 2 ** 32 - count))),
    ...Object.values(calls.IOCTL_TYPES).map((type) => allow("ioctl", is(1, type << 8, 0xff00))),
    ...Object.values(calls.IOCTLS).map((request) => allow("ioctl", is(1, request))),
    ...deviceRequests.map(({ mask, value }) => allow("ioctl", is(1, value, mask))),
    ...Object.values(calls.PERSONALITIES).map((personality) => allow("personality", is(0, personality))),
  ];
  return { otherwise: "ENOSYS", rules };
}

/**
 * For a cell that can pass descriptors to the broker. With SO_LINGER, whoever closes a socket last waits for as long as
 * the cell has chosen.
 */
const NO_LINGER: FilterRule = { call: "setsockopt", action: "succeed", when: [is(1, SOL_SOCKET), is(2, SO_LINGER)] };

/** The second filter, which overrides the allowlist: dangerous arguments, and the calls that go to the monitor. */
export function exceptions({ traps, listeners }: Pick<CellSpec, "traps" | "listeners">): Filter {
  const rules = [
    ...Object.values(calls.REFUSED_IOCTLS).map((request) => refuse("ioctl", is(1, request))),
    ...Object.values(calls.NAMESPACE_FLAGS).flatMap((flag) =>
      ["clone", "unshare"].map((call) => refuse(call, is(0, flag, flag))),
    ),
    refuse("fcntl", is(1, calls.F_SETLEASE)),
    // The kernel allows a second listener once the monitor's is closed, as it is in a cell's last moments. The newer
    // one would get the trapped calls, and could let them through.
    refuse("seccomp", is(1, FILTER_FLAG.NEW_LISTENER, FILTER_FLAG.NEW_LISTENER)),
    ...(listeners.some(({ kind }) => kind === "unix") ? [NO_LINGER] : []),
    ...traps.map(({ call, when }): FilterRule => ({ call, action: "notify", when: when ? [when] : [] })),
  ];
  return { otherwise: "allow", rules };
}
