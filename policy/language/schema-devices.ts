// The part of the language that grants devices, to a run's commands or to one server.
import * as z from "zod";
import { DEVICE_GROUPS } from "../presets/devices.js";
import * as is from "./values.js";

const node = is.matching("device", /^\/dev\/[^\0*?]+$/, "the path of one node in /dev, such as /dev/dri/renderD128");

export const devices = is
  .table({
    allow: z.array(node).describe("[Devices](devices.md) that may be opened and used. Each must exist."),
    groups: z
      .array(is.oneOf(Object.keys(DEVICE_GROUPS)))
      .describe("Ready-made additions to `allow`, as far as the machine has them."),
  })
  .partial();
