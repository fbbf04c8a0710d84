// Git settings that run no program, but change what the user's own commands destroy or publish.
import { keyParts, parseGitConfig } from "./config-syntax.js";

const OFF = /^(?:false|no|off|0)$/i;
const ON = /^(?:true|yes|on|1)$/i;
const NEVER = /^never$/;
const NOTHING = /(?!)/;

/** The values that may be set without approval. Removing such a key needs approval, since it may override another. */
const SAFE_VALUES: Readonly<Record<string, RegExp>> = {
  // What a plain `git push` sends, overwrites or deletes.
  "branch.autosetupmerge": /^(?:false|no|off|0|simple)$/,
  "push.default": /^(?:nothing|simple|current)$/,
  "push.followtags": OFF,
  "remote.*.mirror": OFF,
  "remote.*.push": NOTHING,
  // What a push into this repository may overwrite or delete.
  "receive.denydeletes": ON,
  "receive.denynonfastforwards": ON,
  // What a fetch deletes.
  "fetch.prune": OFF,
  "fetch.prunetags": OFF,
  "remote.*.prune": OFF,
  "remote.*.prunetags": OFF,
  // How long lost commits can be recovered.
  "core.logallrefupdates": /^(?:true|always)$/,
  "extensions.preciousobjects": ON,
  "gc.pruneexpire": NEVER,
  "gc.reflogexpire": NEVER,
  "gc.reflogexpireunreachable": NEVER,
  // Which other branches and work trees a rebase, reset or push reaches.
  "rebase.missingcommitscheck": /^(?:warn|error)$/,
  "rebase.updaterefs": OFF,
  "submodule.recurse": OFF,
  // Whether git notices uncommitted work before it overwrites or removes it.
  "core.checkstat": /^default$/,
  "core.trustctime": ON,
  "status.showuntrackedfiles": /^(?:normal|all)$/,
  "submodule.*.ignore": /^none$/,
  // Whether commits and tags are signed.
  "commit.gpgsign": ON,
  "tag.gpgsign": ON,
  // How the repository is read, and by whom. In a bare one, no branch is safe from a fetch.
  "core.bare": OFF,
  "core.sharedrepository": /^(?:0|false|umask)$/,
  "extensions.compatobjectformat": NOTHING,
  "extensions.objectformat": /^sha1$/,
  "extensions.refstorage": /^files$/,
};

/** `git init` and `git clone` choose these, and a test turns signing off in the repository that it makes. */
const CHOSEN_AT_CREATION = /^(?:core\.(?:bare|sharedrepository)|extensions\.\w+|\w+\.gpgsign)$/;

export interface ConfigSituation {
  /** The file as the user last left it. Absent if the run made it. */
  readonly usersVersion?: Uint8Array;
  /** False for `config.worktree` and included files, which can override remotes that are defined elsewhere. */
  readonly isMainFile: boolean;
  /** The run itself made the repository. */
  readonly isNewRepository: boolean;
  /** Whether a branch of this name was there before the run changed any. */
  readonly isUsersBranch: (name: string) => boolean;
}

type Settings = ReadonlyMap<string, readonly string[]>;

interface Versions extends ConfigSituation {
  readonly before: Settings;
  readonly after: Settings;
  readonly users: Settings;
  readonly userHasRemotes: boolean;
  /** The sections that `after` has, by `sectionOf`. */
  readonly sections: ReadonlySet<string>;
  /** The values of remotes and branches that are gone, as after a rename. Each is a pattern, a space and the value. */
  readonly orphans: ReadonlySet<string>;
}

/** The keys whose change needs approval. */
export function riskyConfigChanges(
  oldContent: Uint8Array | undefined,
  newContent: Uint8Array,
  situation: ConfigSituation,
): string[] {
  const [before, after, users] = [settingsOf(oldContent), settingsOf(newContent), settingsOf(situation.usersVersion)];
  const sections = new Set([...after.keys()].map(sectionOf));
  const orphans = [...before]
    .filter(([key]) => !sections.has(sectionOf(key)))
    .flatMap(([key, values]) => values.map((value) => `${keyParts(key).pattern} ${value}`));
  const userHasRemotes = [...users.keys()].some((key) => keyParts(key).pattern === "remote.*.url");
  const versions = { ...situation, before, after, users, userHasRemotes, sections, orphans: new Set(orphans) };
  const keys = new Set([...before.keys(), ...after.keys()]);
  return [...keys].filter((key) => differs(key, after, before) && isRisky(key, versions));
}

function isRisky(key: string, versions: Versions): boolean {
  const { before, after, users, isMainFile, isNewRepository } = versions;
  const { pattern, subsection } = keyParts(key);
  const values = after.get(key) ?? [];
  const isUsersRemote = (name: string): boolean => users.has(`remote.${name}.url`);
  const isNewBare = isNewRepository && ON.test(after.get("core.bare")?.at(-1) ?? "");
  const wasRenamed = (value: string): boolean => versions.orphans.has(`${pattern} ${value}`);
  // A remote, branch or submodule takes its settings along when it is removed.
  const goesWithItsSection = subsection !== "" && !versions.sections.has(sectionOf(key));

  switch (pattern) {
    case "remote.*.url":
    case "remote.*.pushurl":
      if (!isMainFile || isUsersRemote(subsection)) return differs(key, after, users);
      return values.length > 0 && !after.has(`remote.${subsection}.url`);
    case "remote.*.fetch": {
      const old = new Set(before.get(key));
      const added = values.filter((refspec) => !old.has(refspec) && !wasRenamed(refspec));
      // `git clone --mirror`, and a shallow clone of one tag.
      const isFromClone = (refspec: string): boolean =>
        isNewBare || (isNewRepository && /:refs\/tags\/[^*:]+$/.test(refspec));
      return !added.every((refspec) => isTrackingRefspec(refspec, subsection) || isFromClone(refspec));
    }
    case "branch.*.merge":
      return redirectsBranch(subsection, versions);
    case "branch.*.remote": {
      // The other half of the upstream may be in another file.
      if (!isMainFile) return values.length > 0;
      if (redirectsBranch(subsection, versions)) return true;
      // A branch that the user pushes somewhere may be pointed only at another remote of theirs.
      const isSettled = tracksRemote(subsection, users);
      return isSettled && differs(key, after, users) && values.some((name) => name !== "." && !isUsersRemote(name));
    }
    case "branch.*.pushremote":
    case "remote.pushdefault":
      if (isMainFile && !versions.userHasRemotes) return false;
      return values.length === 0 ? !goesWithItsSection : !values.every(wasRenamed);
  }

  const safe = Object.hasOwn(SAFE_VALUES, pattern) ? SAFE_VALUES[pattern] : undefined;
  if (!safe || (isNewRepository && CHOSEN_AT_CREATION.test(pattern))) return false;
  if (isNewBare && pattern === "remote.*.mirror") return false;
  return values.length === 0 ? !goesWithItsSection : !values.every((value) => safe.test(value));
}

/**
 * Whether one of the user's branches gets an upstream of another name, to which `push.default = upstream` sends it. That
 * setting is not consulted: it can come from any of the user's files, now or later. Git writes an upstream in several
 * steps, so the comparison is with the user's version and not with the previous one.
 */
function redirectsBranch(branch: string, { after, users, isMainFile, isUsersBranch }: Versions): boolean {
  const key = `branch.${branch}.merge`;
  // No upstream, or the one that `git push -u` sets.
  if ((after.get(key) ?? []).every((ref) => ref === `refs/heads/${branch}`)) return false;
  if (!isMainFile) return true;
  if (!users.has(key)) return tracksRemote(branch, after) && isUsersBranch(branch);
  return differs(key, after, users) || (tracksRemote(branch, after) && !tracksRemote(branch, users));
}

/** The remote `.` is the repository itself. */
function tracksRemote(branch: string, settings: Settings): boolean {
  return (settings.get(`branch.${branch}.remote`)?.at(-1) ?? ".") !== ".";
}

/** Whether a fetch with this refspec writes only the remote's own tracking refs, or no ref at all. */
function isTrackingRefspec(refspec: string, remote: string): boolean {
  const destination = refspec.includes(":") ? refspec.slice(refspec.lastIndexOf(":") + 1) : "";
  return destination === "" || destination.startsWith(`refs/remotes/${remote}/`);
}

function sectionOf(key: string): string {
  return key.slice(0, key.lastIndexOf("."));
}

function differs(key: string, a: Settings, b: Settings): boolean {
  return JSON.stringify(a.get(key)) !== JSON.stringify(b.get(key));
}

function settingsOf(content: Uint8Array | undefined): Settings {
  const settings = new Map<string, string[]>();
  for (const { key, value = "true" } of (content && parseGitConfig(content)) ?? [])
    if (!settings.get(key)?.push(value)) settings.set(key, [value]);
  return settings;
}
