// Editors look for `bin/python` in a project's folders and run it unasked, to learn about the environment.
import { baseName, parentPath, type RawPath } from "../../../native/binding/raw-path.js";
import { rootOf, type View } from "../files/view.js";

const PYTHON = /^(?:python|pypy)[\d.]*t?$/i;
const IN_BIN = /(?:^|\/)bin\/[^/]+$/i;

export function isInterpreter(path: RawPath): boolean {
  return IN_BIN.test(path) && PYTHON.test(baseName(path));
}

export function leadsToInterpreter(path: RawPath): boolean {
  return isInterpreter(path) || baseName(path).toLowerCase() === "bin";
}

/** Whether a link at `path` to the true path `target` gives a Python that no cell can have written. */
export function isInstalledPython(view: View, path: RawPath, target: RawPath): boolean {
  if (!isInterpreter(path) || !PYTHON.test(baseName(target))) return false;
  // A target in the same `bin` folder is checked by this same rule.
  return rootOf(view, target)?.kind === "runtime" || parentPath(target) === parentPath(path);
}
