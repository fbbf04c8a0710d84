// The kinds of device that a policy can grant, and what programs need in order to use each. Any other is refused.

/** The `ioctl` requests for which `(request & mask) === value`. */
export interface Requests {
  readonly mask: number;
  readonly value: number;
}

/** A character device, as the kernel knows it. Its file's name says nothing. */
export interface DeviceNumber {
  readonly major: number;
  readonly minor: number;
  /** Its names in /proc/devices or /proc/misc. Some drivers get their number when they are loaded. */
  readonly drivers: readonly string[];
}

export interface DeviceKind {
  matches(device: DeviceNumber): boolean;
  readonly requests: readonly Requests[];
  /** Shown read-only where they exist. `{node}` is the device's folder in /sys, and `*` in last place is each entry. */
  readonly reads: readonly string[];
}

const exactly = (value: number): Requests => ({ mask: 0xffffffff, value });
const ofType = (type: number): Requests => ({ mask: 0xff00, value: type << 8 });
/** Only those that declare data going in or out. The console and frame buffers have older ones of the same type. */
const withData = (type: number): Requests[] =>
  [2 ** 30, 2 ** 31].map((direction) => ({ mask: direction + 0xff00, value: direction + (type << 8) }));

const [MEMORY, MISC, NVIDIA, DRM, ACCEL] = [1, 10, 195, 226, 261];
const [NULL, ZERO, FULL, RANDOM, URANDOM] = [3, 5, 7, 8, 9];
const NVIDIA_MODESET = 254;
const FIRST_RENDER_NODE = 128;
/** From here on, the kernel gives numbers to render nodes and display nodes alike. */
const FIRST_MIXED_NODE = 192;

/** Buffers and fences that a GPU's driver hands out as descriptors: dma-buf and sync_file. */
const SHARED_BUFFERS = [...withData(0x62), ...withData(0x3e)];
const GPU_READS = ["/sys/devices/system/node", "/etc/OpenCL", "/etc/vulkan", "/etc/glvnd", "/etc/drirc"];

export const DEVICE_KINDS = {
  "data source": {
    matches: ({ major, minor, drivers }) =>
      (major === MEMORY && [NULL, ZERO, FULL, RANDOM, URANDOM].includes(minor)) ||
      (major === MISC && drivers.includes("hw_random")),
    requests: [],
    reads: [],
  },
  // libdrm finds a node's hardware through /sys/dev/char.
  "GPU render node": {
    matches: ({ major, minor }) => major === DRM && minor >= FIRST_RENDER_NODE && minor < FIRST_MIXED_NODE,
    requests: [ofType(0x64), ...SHARED_BUFFERS],
    reads: [...GPU_READS, "{node}/device", "/opt/amdgpu"],
  },
  "NVIDIA GPU": {
    matches: ({ major, minor }) => major === NVIDIA && minor !== NVIDIA_MODESET,
    requests: [...withData(0x46), ...SHARED_BUFFERS],
    reads: [
      ...GPU_READS,
      "/sys/module/nvidia",
      "/sys/bus/pci/drivers/nvidia/*",
      "/sys/devices/system/memory/block_size_bytes",
      "/opt/cuda",
    ],
  },
  // Its requests are plain numbers. The driver's self-tests start at 200.
  "NVIDIA unified memory": {
    matches: ({ drivers }) => drivers.includes("nvidia-uvm"),
    requests: [exactly(0x30000001), exactly(0x30000002), exactly(2047), { mask: 0xffffff80, value: 0 }],
    reads: ["/sys/module/nvidia_uvm"],
  },
  "AMD compute": {
    matches: ({ drivers }) => drivers.includes("kfd"),
    requests: [...withData(0x4b), ...SHARED_BUFFERS],
    reads: [...GPU_READS, "{node}", "/sys/class/kfd", "/sys/module/amdgpu", "/opt/rocm", "/opt/amdgpu"],
  },
  // Its libraries are in /usr/lib/wsl.
  "WSL GPU": {
    matches: ({ major, drivers }) => major === MISC && drivers.includes("dxg"),
    requests: withData(0x47),
    reads: GPU_READS,
  },
  accelerator: {
    matches: ({ major }) => major === ACCEL,
    requests: [ofType(0x64), ...SHARED_BUFFERS],
    reads: ["{node}/device"],
  },
  KVM: {
    matches: ({ major, drivers }) => major === MISC && drivers.includes("kvm"),
    requests: [ofType(0xae)],
    reads: [],
  },
} as const satisfies Record<string, DeviceKind>;

export type DeviceKindName = keyof typeof DEVICE_KINDS;

export function kindOfDevice(device: DeviceNumber): DeviceKindName | undefined {
  return (Object.keys(DEVICE_KINDS) as DeviceKindName[]).find((name) => DEVICE_KINDS[name].matches(device));
}

/** For the message about a device of no kind above. */
export function hazardOfDevice({ major, drivers }: DeviceNumber): string {
  const has = (pattern: RegExp): boolean => drivers.some((name) => pattern.test(name));
  if (major === MEMORY || has(/^(dax|cpu\/msr|nvram|snapshot|userfaultfd|vfio)$/))
    return "it opens the machine's memory or the kernel's own data";
  if (has(/tty|console|^(pts|ptm|vcs)$/)) return "it is a terminal, where a cell could read or type in your place";
  if (has(/^(input|uinput|hidraw|uhid|psaux)$/)) return "it is an input device, which records or fakes your keys";
  if (major === DRM || major === NVIDIA || has(/^fb$/)) return "it controls the display; grant a render node instead";
  if (has(/^(alsa|sound|video4linux|media)$/)) return "it is a microphone or a camera";
  if (has(/^(sg|bsg|nvme.*|loop-control|device-mapper|btrfs-control|fuse)$/))
    return "it controls disks or file systems";
  return `its driver (${drivers[0] ?? `major ${major}`}) is none that Cellward knows to be confined to its own work`;
}

/** Where the nodes of each group are looked for. `*` stands for a number. */
export const DEVICE_GROUPS: Readonly<Record<string, readonly string[]>> = {
  gpu: [
    "/dev/dri/renderD*",
    "/dev/kfd",
    "/dev/nvidia*",
    "/dev/nvidiactl",
    "/dev/nvidia-uvm",
    "/dev/nvidia-uvm-tools",
    "/dev/dxg",
  ],
};
