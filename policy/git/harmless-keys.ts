// The settings that cannot make git run a program. It is an allowlist: git gains new ways to do so in most releases.
// Some of them can cost the user data in other ways: `risky-keys.ts` says which changes to those need approval.

/** Names by section, harmless with any value. `section.*` has a subsection; the name `*` is every name. */
export const HARMLESS_NAMES: Readonly<Record<string, string>> = {
  advice: "*",
  am: "keepcr threeway",
  apply: "whitespace ignorewhitespace",
  author: "name email",
  branch: "autosetupmerge autosetuprebase sort",
  "branch.*": "merge rebase description gh-merge-base vscode-merge-base",
  checkout: "defaultremote guess workers",
  color: "*",
  "color.*": "*",
  column: "*",
  commit: "gpgsign verbose cleanup status",
  committer: "name email",
  core: `repositoryformatversion filemode bare logallrefupdates symlinks ignorecase precomposeunicode autocrlf eol
    safecrlf quotepath whitespace abbrev compression sparsecheckout sparsecheckoutcone untrackedcache preloadindex
    commitgraph multipackindex splitindex trustctime checkstat longpaths`,
  diff: "algorithm renames renamelimit context colormoved mnemonicprefix noprefix indentheuristic submodule",
  extensions: "objectformat compatobjectformat worktreeconfig relativeworktrees preciousobjects",
  feature: "manyfiles",
  fetch: "prune prunetags parallel writecommitgraph recursesubmodules",
  gc: `auto autodetach autopacklimit aggressivedepth aggressivewindow pruneexpire reflogexpire reflogexpireunreachable
    writecommitgraph cruftpacks packrefs`,
  grep: "linenumber patterntype",
  i18n: "commitencoding logoutputencoding",
  index: "version sparse threads skiphash",
  init: "defaultbranch",
  lfs: "repositoryformatversion fetchinclude fetchexclude concurrenttransfers locksverify setlockablereadonly",
  "lfs.*": "access locksverify",
  log: "date decorate follow abbrevcommit mailmap",
  maintenance: "auto autodetach strategy",
  merge: "ff conflictstyle log renames renamelimit autostash stat",
  pack: "threads window depth windowmemory compression",
  pull: "rebase ff autostash",
  push: "default autosetupremote followtags",
  rebase: "autosquash autostash updaterefs stat missingcommitscheck abbreviatecommands",
  receive: "denynonfastforwards denydeletes",
  "remote.*": "fetch push tagopt mirror prune prunetags promisor partialclonefilter skipdefaultupdate gh-resolved",
  rerere: "enabled autoupdate",
  status: "short branch showuntrackedfiles showstash relativepaths submodulesummary",
  submodule: "active recurse fetchjobs",
  "submodule.*": "active branch ignore shallow fetchrecursesubmodules",
  tag: "gpgsign sort",
  // Not `signingkey`: the broker signs with the key that a repository names.
  user: "name email useconfigonly",
};

/** By whole key, or by pattern. */
export const HARMLESS_VALUES: Readonly<Record<string, RegExp>> = {
  // A letter would turn the comments of a to-do list into commands.
  "core.commentchar": /^(?:auto|[#;%@!$|:])$/,
  "core.fsmonitor": /^false$/,
  "core.sharedrepository": /^(?:0|1|false|true|umask|group)$/,
  "extensions.refstorage": /^(?:files|reftable)$/,
  // What `git lfs install --local` sets.
  "filter.lfs.clean": /^git-lfs clean -- %f$/,
  "filter.lfs.process": /^git-lfs filter-process(?: --skip)?$/,
  "filter.lfs.required": /^true$/,
  "filter.lfs.smudge": /^git-lfs smudge(?: --skip)? -- %f$/,
  "submodule.*.update": /^(?:checkout|rebase|merge|none)$/,
};

/** Keys whose value git may take for the address of a repository. */
export const ADDRESS_KEYS: readonly string[] = [
  "branch.*.pushremote",
  "branch.*.remote",
  "extensions.partialclone",
  "remote.*.pushurl",
  "remote.*.url",
  "remote.pushdefault",
  "submodule.*.url",
];
