// What Git LFS writes by itself, and how it reads git's settings.
import type { ConfigEntry } from "./config-syntax.js";

const HOOK_NAMES = ["pre-push", "post-checkout", "post-commit", "post-merge"];

/** The hooks of each release differ only in how they say that the program is missing. */
function stockHooks(name: string): string[] {
  const advice =
    "This repository is configured for Git LFS but 'git-lfs' was not found on your path. " +
    "If you no longer wish to use Git LFS, remove this hook by deleting";
  const inFolder = `the '${name}' file in the hooks directory (set by 'core.hookspath'; usually '.git/hooks')`;
  return [
    `printf >&2 "\\n%s\\n\\n" "${advice} ${inFolder}."`,
    ...[inFolder, `'.git/hooks/${name}'`, `.git/hooks/${name}`].map((file) => `echo >&2 "\\n${advice} ${file}.\\n"`),
  ].map((say) => `#!/bin/sh\ncommand -v git-lfs >/dev/null 2>&1 || { ${say}; exit 2; }\ngit lfs ${name} "$@"\n`);
}

/** The newest release's hooks, by name. */
export function lfsHooks(): [string, string][] {
  return HOOK_NAMES.map((name) => [name, stockHooks(name)[0] ?? ""]);
}

export function isLfsHookName(name: string): boolean {
  return HOOK_NAMES.includes(name);
}

/** Whether Git LFS installs exactly this as the hook `name`. */
export function isLfsHook(name: string, content: Uint8Array): boolean {
  return isLfsHookName(name) && stockHooks(name).some((hook) => Buffer.from(hook).equals(content));
}

/**
 * Whether Git LFS would take this entry for another. It reads the lines of `git config --list` and splits each at its
 * first `=`, and it takes any key with `lfs.customtransfer.NAME.path` somewhere in it for the name of a program.
 */
export function isMisreadByLfs({ key, value = "" }: ConfigEntry): boolean {
  const laterLines = value.split("\n").slice(1);
  if ([key, ...laterLines].some((line) => /lfs\.(?:customtransfer|extension)\./i.test(line))) return true;
  return key.includes("=") || laterLines.some((line) => /^[a-z]+\.[^=]*=/i.test(line));
}

/** What git stores in the place of a file that LFS keeps. */
export function lfsPointer(sha256: string, size: number): Buffer {
  return Buffer.from(`version https://git-lfs.github.com/spec/v1\noid sha256:${sha256}\nsize ${size}\n`);
}
