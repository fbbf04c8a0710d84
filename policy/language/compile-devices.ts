// Devices. What a node is follows from its type and its numbers, never from its name.
import { lstatSync, readdirSync, readFileSync, type Stats } from "node:fs";
import path from "node:path";
import { UNRESOLVED } from "../../broker/protocol/search-path.js";
import { unless } from "../../native/binding/errno.js";
import { pathBytes, pathText, type RawPath, rawPath } from "../../native/binding/raw-path.js";
import { splitDeviceNumber } from "../../native/binding/status.js";
import type { Device } from "../model/confinement.js";
import { DEVICE_GROUPS, type DeviceNumber, hazardOfDevice, kindOfDevice } from "../presets/devices.js";
import type { Site } from "./site.js";
import { at, type Entry, items, problemAt } from "./source.js";
import { truePath } from "./true-path.js";

type Written = { readonly allow?: string[]; readonly groups?: string[] };

/** Only root makes names in /dev, apart from these folders, of which each cell has its own. */
const isAmongDevices = (file: string): boolean => /^\/dev\/(?!(shm|pts|mqueue|fd)(\/|$))/.test(file);
const MISC_MAJOR = 10;

/** From the lines `NUMBER NAME` of a file in /proc. In /proc/devices, the block devices follow an empty line. */
function driversIn(file: string, number: number): string[] {
  const [listed = ""] = unless(UNRESOLVED, () => readFileSync(file, "utf8"))?.split("\n\n") ?? [];
  return [...listed.matchAll(/^ *(\d+) (.+)$/gm)].flatMap(([, one, name = ""]) => (Number(one) === number ? name : []));
}

function numberOf({ rdev }: Stats): DeviceNumber {
  const { major, minor } = splitDeviceNumber(rdev);
  const drivers = major === MISC_MAJOR ? driversIn("/proc/misc", minor) : driversIn("/proc/devices", major);
  return { major, minor, drivers };
}

/** The device at `name`, or why it cannot be granted. Undefined if nothing is there. */
function examine(name: RawPath): Device | string | undefined {
  const { path: node, links } = truePath(name);
  const status = unless(UNRESOLVED, () => lstatSync(pathBytes(node)));
  if (!status) return undefined;
  if (status.isBlockDevice()) return "it is a block device, which holds files that no rule would protect";
  if (!status.isCharacterDevice()) return "it is no device; name each node, and grant files under [files]";
  const number = numberOf(status);
  const kind = kindOfDevice(number);
  if (!kind) return hazardOfDevice(number);
  if (![name, node, ...links].every(isAmongDevices)) return "a device must lie in /dev, and so must each link to it";
  return { name, node, kind, major: number.major, minor: number.minor };
}

function namesMatching(pattern: string): string[] {
  if (!pattern.endsWith("*")) return [pattern];
  const [folder, start] = [path.dirname(pattern), pattern.slice(0, -1)];
  const names = unless(UNRESOLVED, () => readdirSync(folder))?.map((name) => `${folder}/${name}`) ?? [];
  return names.filter((name) => name.startsWith(start) && /^\d+$/.test(name.slice(start.length))).sort();
}

function named(site: Site, entry: Entry<string>): Device[] {
  const name = rawPath(path.resolve(entry.value));
  const found = examine(name);
  if (typeof found === "object") return [found];
  // A ceiling grants nothing, and serves machines with other hardware.
  if (found === undefined && entry.path.includes("ceiling")) return [];
  if (found !== undefined) site.errors.push(problemAt(entry, `${pathText(name)} cannot be granted: ${found}`));
  else if (!site.assumesExistence) site.errors.push(problemAt(entry, `there is no device ${pathText(name)}`));
  else
    site.warnings.push(problemAt(entry, `there is no device ${pathText(name)}, so no run can start on this machine`));
  return [];
}

export function compileDevices(site: Site, tables: readonly Entry<Written>[]): Device[] {
  const inGroups = items(at(tables, "groups"))
    .flatMap(({ value }) => DEVICE_GROUPS[value] ?? [])
    .flatMap(namesMatching)
    .map((name) => examine(rawPath(name)))
    .filter((found) => typeof found === "object");
  const all = [...inGroups, ...items(at(tables, "allow")).flatMap((entry) => named(site, entry))];
  return [...new Map(all.map((device) => [device.name, device])).values()];
}
