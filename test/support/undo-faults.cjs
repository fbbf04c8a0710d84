// Loaded into `cellward undo` with --require. At the journal entry that UNDO_FAULT names, it kills the process, fills
// the disks, or fails as a full disk would: "kill-before 3", "kill-after 3", "fill 3 FILE...", or "no-space 3".
const fs = require("node:fs");

const [fault, count, ...fillers] = process.env.UNDO_FAULT.split(" ");
let remaining = Number(count);

function strike() {
  if (fault === "no-space") throw Object.assign(new Error("ENOSPC"), { errno: -28 });
  if (fault !== "fill") process.kill(process.pid, "SIGKILL");
  for (const filler of fillers)
    try {
      for (const block = Buffer.alloc(1 << 20); ;) fs.appendFileSync(filler, block);
    } catch (error) {
      if (error.code !== "ENOSPC") throw error;
    }
}

const { dlopen } = process;
process.dlopen = (loaded, ...rest) => {
  dlopen(loaded, ...rest);
  const write = loaded.exports.mapping_write;
  if (!write) return;
  loaded.exports.mapping_write = (handle, offset, text) => {
    const isDue = text.endsWith("\n") && remaining-- === 0;
    if (isDue && fault !== "kill-after") strike();
    const written = write(handle, offset, text);
    if (isDue && fault === "kill-after") strike();
    return written;
  };
};
