import path from "node:path";

export type Environment = Readonly<Record<string, string | undefined>>;

/** Where the broker and its clients meet. No cell ever sees these folders. */
export interface Folders {
  readonly home: string;
  readonly config: string;
  readonly state: string;
  readonly cache: string;
  readonly runtime: string;
}

export function foldersOf(env: Environment): Folders {
  if (!env.HOME || !path.isAbsolute(env.HOME)) throw new Error("HOME must be set to an absolute path");
  const home = path.resolve(env.HOME);
  // The XDG specification says to disregard a relative value.
  const xdg = (name: string, fallback: string): string => {
    const value = env[name];
    return value && path.isAbsolute(value) ? path.join(value, "cellward") : fallback;
  };
  const state = xdg("XDG_STATE_HOME", path.join(home, ".local/state/cellward"));
  return {
    home,
    state,
    config: xdg("XDG_CONFIG_HOME", path.join(home, ".config/cellward")),
    cache: xdg("XDG_CACHE_HOME", path.join(home, ".cache/cellward")),
    runtime: xdg("XDG_RUNTIME_DIR", path.join(state, "run")),
  };
}
