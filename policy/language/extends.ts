import path from "node:path";
import { POLICY_LIMITS } from "../../broker/protocol/limits.js";
import { rawPath } from "../../native/binding/raw-path.js";
import type { CheckedFiles } from "./checked-files.js";
import { type PolicyFile, readPolicyFile } from "./policy-file.js";
import { readPresets } from "./presets.js";
import { PolicyError } from "./problems.js";
import { locate } from "./source.js";
import { type TruePath, truePath } from "./true-path.js";

/** Throws if a layer may not use the file. It is called before the file is read. */
export type Admit = (file: string, location: TruePath) => void;

/** The files of one layer: each after those that it extends, and each once. */
export async function readWithExtended(
  files: readonly string[],
  home: string,
  admit: Admit,
  checked?: CheckedFiles,
): Promise<PolicyFile[]> {
  const read = new Map<string, PolicyFile>();

  async function add(current: PolicyFile, chain: readonly string[]): Promise<void> {
    const identity = current.location?.path ?? current.file;
    for (const [index, name] of [current.document.extends ?? []].flat().entries()) {
      const refuse = (cause: string): never => {
        const place = locate(current.places, Array.isArray(current.document.extends) ? `extends[${index}]` : "extends");
        throw new PolicyError([{ file: current.file, ...place, message: `extends "${name}": ${cause}` }]);
      };
      if (chain.length >= POLICY_LIMITS.extendsLevels) refuse(`more than ${POLICY_LIMITS.extendsLevels} levels`);
      if (read.size >= POLICY_LIMITS.filesPerLayer) refuse(`more than ${POLICY_LIMITS.filesPerLayer} files`);
      if (!/[./]/.test(name)) {
        await add(await preset(name, refuse), [...chain, identity]);
        continue;
      }
      const file = path.resolve(
        path.dirname(current.file),
        name.replace(/^~(?=\/)/, () => home),
      );
      const location = truePath(rawPath(file));
      if (!location.exists) refuse(`there is no file ${file}`);
      if ([...chain, identity].includes(location.path)) refuse("these files extend each other in a cycle");
      await addFile(file, location, [...chain, identity]);
    }
    if (!read.has(identity)) read.set(identity, current);
  }

  async function addFile(file: string, location: TruePath, chain: readonly string[]): Promise<void> {
    if (location.exists) admit(file, location);
    if (!read.has(location.path)) await add(await readPolicyFile(file, location, checked), chain);
  }

  for (const file of files) await addFile(file, truePath(rawPath(file)), []);
  return [...read.values()];
}

async function preset(name: string, refuse: (cause: string) => never): Promise<PolicyFile> {
  const presets = readPresets();
  const found = presets.get(name);
  if (found) return found;
  const names = [...presets.keys()].filter((one) => !one.includes("/"));
  const { suggestion } = await import("./values.js");
  return refuse(`no such preset; ${suggestion(name, names)} (a file is written ./${name})`);
}
