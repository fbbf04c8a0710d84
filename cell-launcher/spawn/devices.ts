// What a cell needs for the devices that it is granted: the nodes, their requests, and what their libraries read.
import { fstatSync } from "node:fs";
import { CellwardError } from "../../broker/protocol/errors.js";
import type { Folders } from "../../broker/protocol/folders.js";
import { UNRESOLVED } from "../../broker/protocol/search-path.js";
import { visiblePath } from "../../broker/protocol/visible.js";
import { unless } from "../../native/binding/errno.js";
import { O, openTrusted } from "../../native/binding/open.js";
import type { Owner } from "../../native/binding/owner.js";
import { baseName, joinPath, parentPath, rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { splitDeviceNumber } from "../../native/binding/status.js";
import { truePath } from "../../policy/language/true-path.js";
import type { Device } from "../../policy/model/confinement.js";
import { DEVICE_KINDS } from "../../policy/presets/devices.js";
import type { CellSpec, DeviceNode } from "../plan/spec.js";
import { Exposure, namesIn } from "./runtime/exposure.js";

export interface DeviceParts extends Required<Pick<CellSpec, "devices" | "mounts" | "links">> {
  /** Files within the mounts that must be covered. */
  readonly locked: readonly RawPath[];
}

const PCI_ADDRESS = /^[\da-f]{4,}:[\da-f]{2}:[\da-f]{2}\.\d$/;
/** Through these, root could map a card's memory past its driver. */
const CARD_MEMORY = /^(resource\d+(_wc)?|rom)$/;

function holdNode(owner: Owner, { name, node, major, minor, kind }: Device): DeviceNode {
  const source = owner.own(unless(UNRESOLVED, () => openTrusted(node, O.PATH | O.NOFOLLOW)));
  const status = source && fstatSync(source.fd);
  const number = status?.isCharacterDevice() ? splitDeviceNumber(status.rdev) : undefined;
  if (!source || number?.major !== major || number.minor !== minor)
    throw new CellwardError("object-changed", `${visiblePath(name)} is no longer the device that was granted`);
  return { source, at: node, link: name === node ? undefined : name, requests: DEVICE_KINDS[kind].requests };
}

function placesReadFor({ kind, major, minor }: Device): RawPath[] {
  const reads: readonly string[] = DEVICE_KINDS[kind].reads;
  return reads.flatMap((written) => {
    const place = written.replace("{node}", `/sys/dev/char/${major}:${minor}`) as RawPath;
    if (baseName(place) !== "*") return [place];
    const folder = parentPath(place);
    return namesIn(folder).flatMap((name) => (PCI_ADDRESS.test(name) ? joinPath(folder, name) : []));
  });
}

/** `owner` gets the descriptors. */
export function partsForDevices(
  owner: Owner,
  devices: readonly Device[],
  { workspace, folders }: { workspace: RawPath; folders: Folders },
): DeviceParts {
  const withheld = [folders.home, folders.state, folders.config].map((folder) => truePath(rawPath(folder)).path);
  const exposure = new Exposure(workspace, withheld);
  for (const place of devices.flatMap(placesReadFor)) exposure.show(place);
  const cards = exposure.paths.filter((path) => path.startsWith("/sys/") && PCI_ADDRESS.test(baseName(path)));
  // Libraries also look for a card by its address, and for a node by its class.
  const otherNames = [
    ...cards.map((card) => `/sys/bus/pci/devices/${baseName(card)}`),
    ...devices.flatMap(({ node }) => ["drm", "accel"].map((group) => `/sys/class/${group}/${baseName(node)}`)),
  ];
  for (const found of otherNames.flatMap((name) => exposure.find(name as RawPath) ?? []))
    if (exposure.shows(found.path)) exposure.link(found.links);
  return {
    devices: devices.map((device) => holdNode(owner, device)),
    mounts: exposure.paths.map((at) => ({ at, source: owner.own(openTrusted(at, O.PATH)) })),
    links: exposure.links,
    locked: cards.flatMap((card) =>
      namesIn(card).flatMap((name) => (CARD_MEMORY.test(name) ? joinPath(card, name) : [])),
    ),
  };
}
