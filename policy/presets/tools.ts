// The tools whose user and system settings come into a cell. broker/monitor/settings/ copies what this table lists.
import * as logins from "./tool-logins.js";

export type SettingsFormat = "ini" | "toml" | "yaml" | "xml" | "netrc" | "gradle" | "text";

export interface ToolFile {
  /** Where the tool looks in a cell. `~/.config/` follows XDG_CONFIG_HOME on the host. `{node}` is the folder above that program's `bin`. */
  readonly at: string;
  /** Where it looks on the host instead, if that variable is set: `$NAME`, or `$NAME/rest`. The first one counts. */
  readonly movedTo?: readonly string[];
  readonly format: SettingsFormat;
}

/** What takes the place of a value that describes the host, and would not work in a cell. */
export type Replacement =
  /** The cell's proxy, as a URL or in parts. */
  | "proxy"
  | "proxy-host"
  | "proxy-port"
  /** The cell's bundle. The broker then trusts the file that was named, unless that is for one host only. */
  | "certificates"
  | "host-certificates"
  /** A folder in the cell's home. */
  | "own-folder"
  /** The same, behind the host's path, for a tool that records that path in a project. */
  | "own-store"
  /** The same path with `~` spelled out, for one that names projects. */
  | "host-path"
  /** A read-only copy of each file that it names. */
  | "copy"
  | "nothing";

/** A setting's key is the path to it, joined with dots. A variable's key is its name. */
export interface Tool {
  readonly files: readonly ToolFile[];
  /** The caller's variables that are settings of this tool. */
  readonly variables?: RegExp;
  /** How a value refers to a variable. The first group is its name, and the second a default. */
  readonly reference?: RegExp;
  readonly replaced?: Readonly<Partial<Record<Replacement, RegExp>>>;
  readonly logins?: readonly logins.LoginRule[];
  /** Keys that sound like secrets or hold a checksum, and are neither. */
  readonly plain?: RegExp;
  /** Tables of variables for other programs. As in a `.env`, every value but a plain setting is a secret. */
  readonly environment?: RegExp;
}

/** Matches any of these, which are separated by white space. */
const anyOf = (patterns: string, flags = ""): RegExp =>
  new RegExp(`^(?:${patterns.trim().split(/\s+/).join("|")})$`, flags);

const file = (at: string, format: SettingsFormat, ...movedTo: string[]): ToolFile => ({ at, format, movedTo });

const BRACED_VARIABLE = /\$\{(\w+)(?:\?|:?-([^}]*))?\}/g;

export const TOOLS: Readonly<Record<string, Tool>> = {
  // Its config has includes, and names further files. broker/monitor/settings/git.ts copies that.
  git: {
    files: [
      file("~/.config/git/ignore", "text"),
      file("~/.config/git/attributes", "text"),
      file("/etc/gitattributes", "text"),
    ],
    variables: /^GIT_(?:AUTHOR|COMMITTER)_(?:NAME|EMAIL|DATE)$|^GIT_LFS_SKIP_SMUDGE$/,
  },
  gh: {
    files: [file("~/.config/gh/config.yml", "yaml", "$GH_CONFIG_DIR/config.yml")],
    replaced: { nothing: anyOf("http_unix_socket") },
    plain: anyOf("aliases\\..*"),
  },
  // curl, git, pip, uv and Go read it.
  netrc: {
    files: [file("~/.netrc", "netrc", "$NETRC")],
    logins: logins.NETRC,
  },
  // pnpm, Bun and Yarn 1 read npm's files too.
  "npm and pnpm": {
    files: [
      file("/etc/npmrc", "ini"),
      file("{node}/etc/npmrc", "ini", "$NPM_CONFIG_GLOBALCONFIG", "$npm_config_globalconfig"),
      file("~/.config/pnpm/rc", "ini"),
      file("~/.config/pnpm/config.yaml", "yaml"),
      file("~/.config/pnpm/auth.ini", "ini"),
      file("~/.npmrc", "ini", "$NPM_CONFIG_USERCONFIG", "$npm_config_userconfig"),
    ],
    variables: anyOf(
      `p?npm_config_(?:(?:@[\\w.-]+:)?registry|ignore_scripts|save_exact|before|min(?:imum)?_release_age|engine_strict)
      p?npm_config_(?:legacy_peer_deps|audit|fund|update_notifier|store_dir) COREPACK_NPM_REGISTRY`,
      "i",
    ),
    reference: BRACED_VARIABLE,
    replaced: {
      proxy: anyOf("(?:https?-?)?proxy", "i"),
      certificates: anyOf("cafile"),
      "host-certificates": anyOf("//.*:cafile"),
      "own-folder": anyOf("cache prefix tmp (?:logs|cache|state|global|global-?bin)-?dir", "i"),
      "own-store": anyOf("(?:p?npm_config_)?store[-_]?dir", "i"),
      copy: anyOf("init-module global-?pnpmfile", "i"),
    },
    logins: logins.NPM,
    plain: anyOf("ca(?:\\[\\])? cert"),
  },
  Yarn: {
    files: [file("~/.yarnrc", "ini"), file("~/.yarnrc.yml", "yaml")],
    variables: anyOf(
      "YARN_(?:REGISTRY|NPM_REGISTRY_SERVER|ENABLE_SCRIPTS|IGNORE_SCRIPTS|NODE_LINKER|ENABLE_TELEMETRY)",
    ),
    reference: BRACED_VARIABLE,
    replaced: {
      proxy: anyOf("(?:.*\\.)?(?:https?-?)?proxy", "i"),
      certificates: anyOf("cafile (?:httpsCa|ca)FilePath"),
      "host-certificates": anyOf("networkSettings\\..*\\.(?:httpsCa|ca)FilePath"),
      "own-folder": anyOf("prefix (?:cache|global)-folder yarn-offline-mirror", "i"),
      "own-store": anyOf("(?:cache|global)Folder"),
      copy: anyOf("plugins(?:\\.path)?"),
    },
    logins: [...logins.YARN, ...logins.NPM],
  },
  Bun: {
    files: [file("~/.bunfig.toml", "toml", "$XDG_CONFIG_HOME/.bunfig.toml")],
    variables: anyOf("BUN_CONFIG_REGISTRY"),
    reference: /^\$(\w+)$/g,
    replaced: {
      certificates: anyOf("install\\.cafile"),
      "own-folder": anyOf("install\\.(?:cache|cache\\.dir|globalDir|globalBinDir)"),
    },
    logins: logins.BUN,
  },
  pip: {
    files: [
      file("/etc/xdg/pip/pip.conf", "ini"),
      file("/etc/pip.conf", "ini"),
      file("~/.pip/pip.conf", "ini"),
      file("~/.config/pip/pip.conf", "ini", "$PIP_CONFIG_FILE"),
    ],
    variables:
      anyOf(`PIP_(?:(?:EXTRA_)?INDEX_URL|NO_INDEX|TRUSTED_HOST|REQUIRE_(?:VIRTUALENV|HASHES)|(?:ONLY|NO)_BINARY)
      PIP_(?:DISABLE_PIP_VERSION_CHECK|BREAK_SYSTEM_PACKAGES|UPLOADED_PRIOR_TO|(?:BUILD_)?CONSTRAINT)`),
    replaced: {
      proxy: anyOf("\\w+\\.proxy"),
      certificates: anyOf("\\w+\\.cert"),
      "own-folder": anyOf("\\w+\\.(?:cache[-_]dir|log)"),
      copy: anyOf("\\w+\\.(?:(?:build[-_])?constraint|requirement) PIP_(?:BUILD_)?CONSTRAINT"),
    },
  },
  uv: {
    files: [file("/etc/uv/uv.toml", "toml"), file("~/.config/uv/uv.toml", "toml", "$UV_CONFIG_FILE")],
    variables:
      anyOf(`UV_(?:(?:DEFAULT_)?INDEX|(?:EXTRA_)?INDEX_URL|INDEX_STRATEGY|EXCLUDE_NEWER|NO_BUILD|REQUIRE_HASHES)
      UV_(?:FROZEN|LOCKED|OFFLINE|PYTHON_(?:DOWNLOADS|PREFERENCE)|CONSTRAINT)`),
    replaced: { proxy: anyOf("https?-proxy"), "own-folder": anyOf("cache-dir"), copy: anyOf("UV_CONSTRAINT") },
  },
  cargo: {
    files: ["config", "config.toml", "credentials", "credentials.toml"].map((name) =>
      file(`~/.cargo/${name}`, "toml", `$CARGO_HOME/${name}`),
    ),
    variables:
      anyOf(`CARGO_REGISTRIES_\\w+_(?:INDEX|TOKEN) CARGO_REGISTRY_DEFAULT CARGO_NET_(?:OFFLINE|GIT_FETCH_WITH_CLI)
      RUST(?:DOC)?FLAGS RUSTUP_DIST_SERVER`),
    replaced: {
      proxy: anyOf("http\\.proxy"),
      certificates: anyOf("http\\.cainfo"),
      "own-folder": anyOf("build\\.(?:target|build)-dir install\\.root"),
    },
    logins: logins.CARGO,
    plain: anyOf("net\\.ssh\\.known-hosts"),
  },
  Go: {
    files: [file("~/.config/go/env", "ini", "$GOENV")],
    variables: anyOf("GO(?:PROXY|NOPROXY|PRIVATE|SUMDB|NOSUMDB|INSECURE|FLAGS|TOOLCHAIN|VCS|EXPERIMENT) CGO_ENABLED"),
    replaced: { "own-folder": anyOf("GO(?:PATH|BIN|CACHE|MODCACHE)"), nothing: anyOf("GOTMPDIR") },
    plain: anyOf("GO(?:PRIVATE|SUMDB)"),
  },
  Maven: {
    files: [
      file("/etc/maven/settings.xml", "xml"),
      file("{mvn}/conf/settings.xml", "xml"),
      file("~/.m2/settings.xml", "xml"),
      file("~/.m2/toolchains.xml", "xml"),
    ],
    reference: /\$\{env\.(\w+)\}/g,
    replaced: {
      "proxy-host": anyOf("settings\\.proxies\\.proxy\\.host"),
      "proxy-port": anyOf("settings\\.proxies\\.proxy\\.port"),
      nothing: anyOf("settings\\.proxies\\.proxy\\.(?:username|password)"),
      "own-folder": anyOf("settings\\.localRepository"),
    },
    logins: logins.MAVEN,
  },
  Gradle: {
    files: [
      file("~/.gradle/gradle.properties", "ini", "$GRADLE_USER_HOME/gradle.properties"),
      ...["init.gradle", "init.gradle.kts", "init.d"].map((name) =>
        file(`~/.gradle/${name}`, "gradle", `$GRADLE_USER_HOME/${name}`),
      ),
    ],
    replaced: {
      "proxy-host": anyOf("systemProp\\.https?\\.proxyHost"),
      "proxy-port": anyOf("systemProp\\.https?\\.proxyPort"),
      nothing: anyOf("systemProp\\.(?:https?\\.proxy(?:User|Password)|javax\\.net\\.ssl\\.trustStore(?:Password)?)"),
    },
    logins: logins.GRADLE,
  },
  mise: {
    files: [
      file("/etc/mise/config.toml", "toml"),
      file("~/.config/mise/config.toml", "toml", "$MISE_GLOBAL_CONFIG_FILE", "$MISE_CONFIG_DIR/config.toml"),
      file("~/.config/mise/settings.toml", "toml", "$MISE_CONFIG_DIR/settings.toml"),
      file("~/.config/mise/conf.d", "toml", "$MISE_CONFIG_DIR/conf.d"),
    ],
    variables: anyOf("MISE_ENV MISE_[A-Z]+_VERSION"),
    replaced: { "host-path": anyOf("(?:settings\\.)?(?:trusted_config|ignored_config|ceiling)_paths") },
    plain: anyOf("tools\\..*"),
    environment: anyOf("(?:env|vars)\\.(?!_\\.).* tasks\\..*\\.env\\..*"),
  },
};
