// What the default policy protects, at any depth in the workspace and in write grants, whatever the case of a name.
import type { SettingsFile } from "../decide/settings/judge.js";
import { SECRET_FILES, type SecretFiles } from "./secret-files.js";
import { MISE_CONFIG, PYENV_NAME_FOLDERS, TOOLCHAIN_FILES } from "./toolchain-files.js";

export interface GuardedFiles {
  /** It covers all that is beneath a folder. */
  readonly action: "ask";
  readonly reason: string;
  /** Separated by white space. */
  readonly patterns: string;
  readonly except?: string;
  /** Files that ask only for a change that is not known to be harmless. */
  readonly byContent?: readonly SettingsFile[];
}

export type Protection = SecretFiles | GuardedFiles;

/** Packages ship editor settings, workflows and test keys. No protection starts beneath one of these. */
export const DEPENDENCY_FOLDERS: ReadonlySet<string> = new Set([
  "node_modules",
  "site-packages",
  "dist-packages",
  "__pypackages__",
  "bower_components",
  "jspm_packages",
  ".pnpm-store",
  "_deps",
]);

/** A pattern for every name but this one. */
function allBut(name: string): string {
  const starts = [...name].map((letter, length) => [name.slice(0, length), `${name.slice(0, length)}[!${letter}]*`]);
  return `{${[...starts.flat().slice(1), `${name}?*`].join(",")}}`;
}

export const PROTECTIONS: Readonly<Record<string, Protection>> = {
  ...SECRET_FILES,
  "host-executed/editor": {
    action: "ask",
    reason: "Your editor would run this file outside the cell.",
    patterns: `.vscode *.code-workspace .idea .run *.{ipr,iws} .fleet .zed .helix .vs .theia .lapce .nova .kateproject
      .externalToolBuilders *.sublime-{project,workspace,build} .exrc .vimrc .lvimrc .nvimrc .nvim.lua .lazy.lua .vim
      .neoconf.json .vimspector.json .ycm_extra_conf.py .dir-locals{,-2}.el .sourcekit-lsp .yarn/sdks`,
  },
  "host-executed/agent": {
    action: "ask",
    reason: "A coding agent outside the cell would take its settings, hooks or commands from here.",
    // A checkout in `.claude/worktrees` is a project, and is protected as one.
    patterns: `.claude/${allBut("worktrees")} .claude.json .claude-plugin .codex .gemini .opencode opencode.json{,c} .agents .agent .cursor
      .windsurf .continue .cline .roo .roomodes .kilocode .kiro .amazonq .amp .augment .junie .qwen .trae .factory
      .goose .openhands .crush.json crush.json .aider.conf.yml .devin .antigravity .copilot .kilo kilo.json{,c}
      .pi .vibe .grok .warp .rovodev .deepagents .hermes .iflow .aiassistant .reasonix reasonix.toml .takt
      .{codex,cursor}-plugin .plugin .lsp.json .github/{hooks,agents,skills,copilot,extensions,plugin,lsp.json}
      .kimi-code .codebuddy .qoder .tabnine .zencoder conductor.json .conductor/settings{,.local}.toml`,
  },
  "host-executed/instructions": {
    action: "ask",
    reason: "A coding agent outside the cell would obey this file.",
    patterns: `{AGENT,AGENTS.override,CODEBUDDY,CRUSH,GEMINI,IFLOW,REASONIX,WARP}.md {AGENTS,CLAUDE,QWEN}{,.local}.md
      .hermes.md .cursorrules .windsurfrules .clinerules .roorules .roorules-* .kilocoderules .continuerules .goosehints
      .augment-guidelines .rules .github/{copilot-instructions.md,instructions,prompts,chatmodes}`,
  },
  "host-executed/mcp": {
    action: "ask",
    reason: "An MCP client would start the servers that this file names, outside the cell.",
    patterns: ".mcp.json mcp.json mcp{_,-}{config,settings}.json claude_desktop_config.json",
  },
  "host-executed/ci": {
    action: "ask",
    reason: "CI would run this file, with its own secrets.",
    patterns: `.{github,gitea,forgejo,depot}/{workflows,actions} .github/dependabot.y{,a}ml *.gitlab-ci.y{,a}ml
      .circleci .buildkite .woodpecker .harness .semaphore .teamcity .tekton .builds .azure-pipelines
      .{travis,drone,woodpecker,cirrus,appveyor,build}.y{,a}ml .drone.{star,jsonnet} .actrc .gitlab/ci .gitlab-ci
      Jenkinsfile{,.*} {azure-pipelines,bitbucket-pipelines,appveyor,cloudbuild,buildspec,codemagic,bitrise}.y{,a}ml`,
  },
  "host-executed/dev-container": {
    action: "ask",
    reason: "Opening the project in a development container would run this file's commands, some on the host.",
    patterns: `.devcontainer .devcontainer.json .gitpod.yml .gitpod.Dockerfile .{gitpod,ona}/automations.y{,a}ml
      .devfile.yaml devfile.yaml .replit .idx`,
  },
  "host-executed/shell": {
    action: "ask",
    reason: "Your shell, debugger or interpreter would run this file when it starts in the folder.",
    patterns: `.envrc .envrc.* .direnv .autoenv{,_leave}.zsh .mise .mise-tasks mise-tasks
      mise/{conf.d,tasks} .config/mise .miserc{,.*}.toml .config/miserc.toml
      {,.}mise.lock {,.}mise.*.lock mise/*.lock .rtx.toml .rvmrc devenv{,.local}.{nix,yaml} devbox.json .flox .shadowenv.d
      .bashrc .bash_{aliases,login,profile} .profile .zshrc .zshenv .zprofile .zlogin .gdbinit .lldbinit .pdbrc
      .Rprofile .Renviron .irbrc .pryrc .ghci .iex.exs .ocamlinit`,
    except: ".envrc.{example,sample,template}",
    byContent: [MISE_CONFIG],
  },
  "host-executed/hooks": {
    action: "ask",
    reason: "Version control would run this outside the cell.",
    patterns: `.husky .huskyrc{,.*} husky.config.* .githooks .git-hooks .pre-commit-config.y{,a}ml prek.toml hk.pkl
      {,.}lefthook{,-local}.{yml,yaml,toml,json,jsonc} .lefthook{,-local} .config/lefthook* .overcommit.yml
      {,.}simple-git-hooks.{js,cjs,mjs,json} .lintstagedrc{,.*} lint-staged.config.* .gitconfig .hg/hgrc .sl/config
      .jj/{repo/config,workspace-config}.toml .git/lazygit.yml .lazygit.yml .cargo-husky {,.}rusty-hook.toml
      captainhook.json grumphp.y{,a}ml{,.dist} {,.}nano-staged.{js,cjs,mjs,json}`,
  },
  "host-executed/lfs": {
    action: "ask",
    reason: "This file tells your Git LFS where to send large files and your login, and where to fetch from.",
    patterns: ".lfsconfig",
  },
  "host-executed/package-manager": {
    action: "ask",
    reason: "Your package manager would run what this file names, or fetch code from there, on almost any command.",
    patterns: `.npmrc .yarnrc .yarnrc.yml .yarn/{plugins,releases} .pnpmfile.{cjs,mjs} bunfig.toml .cargo/config{,.toml}
      pip.conf .bundle/config .mvn/{extensions.xml,jvm.config,maven.config} .bundle/plugin
      {,.}pdm.toml .pdm-plugins .poetry/plugins .pixi/config.toml nuget.config`,
  },
  "host-executed/toolchain": {
    action: "ask",
    reason: "This file can make your toolchain run a program from the workspace, or fetch one from any address.",
    patterns: `.corepack.env .{rbenv,nodenv}-vars .ruby-env .versions.conf ${PYENV_NAME_FOLDERS}`,
    byContent: TOOLCHAIN_FILES,
  },
  "host-executed/policy": {
    action: "ask",
    reason: "This file is Cellward's policy for its folder.",
    patterns: "cellward.toml",
  },
};
