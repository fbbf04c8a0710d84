import type { RawPath } from "../../native/binding/raw-path.js";

/** Where a cell has the read-only copies of the user's settings. */
export const SETTINGS = "/cellward/settings" as RawPath;
