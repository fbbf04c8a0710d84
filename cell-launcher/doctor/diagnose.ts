// From what failed, and the host's settings, to the cause and the narrowest fix.
import { installed } from "../../native/binding/installation.js";
import type { Host } from "./host.js";

export interface Diagnosis {
  readonly cause: string;
  readonly fix: string;
}

export const LEAST_KERNEL = "5.15";
/** They came with 0.7, 0.8 and 0.10. */
export const NEWEST_BUBBLEWRAP_OPTIONS = ["--size", "--disable-userns", "--bind-fd", "--ro-bind-fd"];
export const NEWER_BUBBLEWRAP =
  "install bubblewrap 0.10 or later, or your distribution's update of 0.8 or 0.9, without the setuid bit";
const PROFILE = installed("cell-launcher/doctor/cellward-bwrap.apparmor");
const NAMESPACE_REFUSED = /new namespace|uid map|loopback: Failed|make \/ slave|unshare user|cell's \w+ namespace/;

export const isOlder = (version: string, least: string): boolean =>
  version.localeCompare(least, "en", { numeric: true }) < 0;

/** From Cellward's own attempt, or from the dynamic loader. */
const BUBBLEWRAP_BROKEN =
  /cannot execute (\S*bwrap: .*)|(\S*bwrap: (?:error while loading shared|symbol lookup error|\S+: version \S+ not found).*)/;
const LISTENER_TAKEN = /seccomp filter: (Device or r|R)esource busy/;

interface KnownCause {
  applies(failure: string, host: Host): boolean;
  readonly cause: string | ((failure: string) => string);
  readonly fix: string;
}

/** The first entry that applies is reported as the cause. */
const KNOWN_CAUSES: readonly KnownCause[] = [
  {
    applies: (_, host) => host.inCell,
    cause: "this is a cell already, and cells do not nest",
    fix: "run the command without Cellward here, or start it from outside",
  },
  {
    applies: (failure) => failure.includes("there is no bwrap"),
    cause: "bubblewrap is not installed",
    fix: "install the package bubblewrap",
  },
  {
    applies: (failure) => BUBBLEWRAP_BROKEN.test(failure),
    cause: (failure) => `bubblewrap cannot be executed (${BUBBLEWRAP_BROKEN.exec(failure)?.slice(1).join("")})`,
    fix: "reinstall the package bubblewrap, and see that neither the file's mode, a noexec mount nor a security module forbids it",
  },
  {
    applies: (failure) => /Unknown option --|setuid mode/.test(failure),
    cause: "bubblewrap is too old, or installed setuid",
    fix: NEWER_BUBBLEWRAP,
  },
  {
    applies: (failure, host) => isOlder(host.kernel, LEAST_KERNEL) && /not implemented|Invalid argument/i.test(failure),
    cause: "the kernel is too old",
    fix: `use Linux ${LEAST_KERNEL} or later`,
  },
  {
    applies: (failure, host) => NAMESPACE_REFUSED.test(failure) && host.mostUserNamespaces === "0",
    cause: "user namespaces are switched off",
    fix: "sudo sysctl user.max_user_namespaces=10000",
  },
  {
    applies: (failure) => /namespace.*ENOSPC/.test(failure),
    cause: "this user may make no more namespaces",
    fix: "end some cells, or raise the limits in /proc/sys/user",
  },
  {
    applies: (failure, host) => NAMESPACE_REFUSED.test(failure) && host.unprivilegedNamespacesOff && !host.isRoot,
    cause: "only root may make user namespaces",
    fix: "sudo sysctl kernel.unprivileged_userns_clone=1",
  },
  {
    applies: (failure, host) => /new namespace/.test(failure) && host.inContainer && host.filtered,
    cause: "the container's seccomp profile forbids user namespaces",
    fix: "start the container with --security-opt seccomp=unconfined; it needs no capability and not --privileged",
  },
  {
    applies: (failure, host) => /make \/ slave/.test(failure) && host.inContainer,
    cause: "the container's AppArmor profile forbids mounts",
    fix: "start the container with --security-opt apparmor=unconfined",
  },
  {
    applies: (failure) => /mount proc/.test(failure),
    cause: "parts of /proc are masked here, so the kernel gives a cell no /proc of its own",
    fix: "start the container with --security-opt systempaths=unconfined; in a systemd unit, drop ProtectKernelTunables, ProtectKernelLogs and ProtectHostname",
  },
  {
    applies: (failure, host) => /new namespace/.test(failure) && host.filtered,
    cause: "a seccomp filter around Cellward forbids new namespaces",
    fix: "start it outside that sandbox; in a systemd unit, drop RestrictNamespaces",
  },
  {
    applies: (failure, host) => NAMESPACE_REFUSED.test(failure) && host.appArmorRestricts,
    cause: "AppArmor keeps bubblewrap from making user namespaces",
    fix: `sudo cp ${PROFILE} /etc/apparmor.d/cellward-bwrap && sudo apparmor_parser -r /etc/apparmor.d/cellward-bwrap`,
  },
  {
    applies: (failure, host) => /(find source path|cannot open) \/.*: Permission denied/.test(failure) && host.isRoot,
    cause: "the home folder or a granted one lies in another user's private folder, which root cannot enter for a cell",
    fix: "run Cellward as that user, or with a home and a workspace that root owns (`sudo -H` sets the home)",
  },
  {
    applies: (failure) => failure.includes("takes no seccomp filters"),
    cause: "seccomp filters are absent from the kernel, or forbidden here",
    fix: "use a kernel with CONFIG_SECCOMP_FILTER, outside any sandbox that forbids the seccomp call",
  },
  {
    // WSL's init follows `bind` with a listener that every process inherits, in mirrored mode and in VirtioProxy mode.
    applies: (failure, host) => LISTENER_TAKEN.test(failure) && /microsoft|wsl/i.test(host.kernel),
    cause: "WSL2's mirrored networking holds the only seccomp listener that a process can have",
    fix: "set networkingMode=nat under [wsl2] in %UserProfile%\\.wslconfig, and run `wsl --shutdown` in Windows. If it is nat already, start Cellward outside any other sandbox",
  },
  {
    applies: (failure) => LISTENER_TAKEN.test(failure),
    cause: "another supervisor already answers this process's system calls",
    fix: "start Cellward outside that sandbox or container",
  },
  {
    applies: (failure, host) => failure.includes("seccomp listener") && host.yamaScope === "3",
    cause: "Yama forbids the broker to read its cells' system calls",
    fix: "set kernel.yama.ptrace_scope to 2 or less in /etc/sysctl.d, and restart the machine",
  },
];

export function diagnose(failure: string, host: Host): Diagnosis | undefined {
  const known = KNOWN_CAUSES.find(({ applies }) => applies(failure, host));
  return known && { cause: typeof known.cause === "string" ? known.cause : known.cause(failure), fix: known.fix };
}
