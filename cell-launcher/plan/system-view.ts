// The parts of the system that every cell sees, where they exist. This is an allowlist, so a new secret in /etc stays
// hidden.

const under = (folder: string, names: string): string[] =>
  names
    .trim()
    .split(/\s+/)
    .map((name) => `${folder}/${name}`);

/** Installed software. Links among these, as with a merged /usr, are made again as links. */
export const SYSTEM_TREES: readonly string[] = [
  ...under("", "usr bin sbin lib lib32 lib64 libx32 nix/store gnu/store"),
  ...under("/run", "current-system opengl-driver"),
];

/** No file here may hold a credential: root reads them all. So no gitconfig, npmrc, settings.xml or ssl/private. */
export const SYSTEM_SETTINGS: readonly string[] = [
  ...under(
    "/etc",
    `
    alternatives ld.so.cache localtime timezone os-release debian_version lsb-release protocols services gai.conf
    mime.types magic shells inputrc terminfo locale.alias manpath.config groff fonts vim vimrc nanorc perl
    chromium chromium.d ssl/certs ssl/cert.pem ssl/openssl.cnf pki/tls/certs pki/tls/cert.pem pki/tls/openssl.cnf
    pki/ca-trust/extracted ca-certificates/extracted crypto-policies pki/java/cacerts maven/m2.conf maven/logging
    maven/toolchains.xml m2.conf groovy/groovy-starter.conf`,
  ),
  // Chromium and Java count processors here.
  "/sys/devices/system/cpu",
  "/opt/google/chrome",
];

/** Folders of /etc whose names carry a version. */
export const VERSIONED_SETTINGS = /^(python3(\.\d+)?|java(-\d+-openjdk)?|ImageMagick-\d+|ld-musl-\w+\.path)$/;

/** Where distributions put their JDKs, side by side. */
export const JDK_FOLDERS: readonly string[] = ["/usr/lib/jvm", "/usr/lib64/jvm", "/usr/java"];

export const DEFAULT_PATH = "/usr/local/bin:/usr/bin:/bin";

export interface Manager {
  /** Where it lives beneath the home folder, unless `variable` says otherwise. */
  readonly home: string;
  readonly variable: string;
  /** Whether the cell needs `variable` to find it, now that HOME is elsewhere. */
  readonly pass?: boolean;
  /** Whether scripts look for it in the home folder, whatever `variable` says. */
  readonly linked?: boolean;
  /** The parts that hold programs. The rest may hold credentials. */
  readonly parts: readonly string[];
  /** For one that is itself on PATH, with a file for each program: all of it is shown but these. */
  readonly allBut?: readonly string[];
  /** Its own program. With that on PATH, it runs what it has installed, though none of that is on PATH. */
  readonly program?: string;
  /** Other managers that it hands over to. */
  readonly brings?: readonly Manager[];
  /** Files of the home folder that choose a version. They are copied to the cell's home. */
  readonly choices?: readonly string[];
}

const RUSTUP: Manager = {
  home: ".rustup",
  variable: "RUSTUP_HOME",
  pass: true,
  parts: ["toolchains", "settings.toml", "update-hashes"],
};
const LIKE_RBENV = { pass: true, parts: ["bin", "libexec", "shims", "versions", "version", "plugins"] };

/** Tool managers whose programs on PATH are shims, or need more than their own folder. */
export const MANAGERS: readonly Manager[] = [
  // CARGO_HOME is not passed: cargo writes there, and the user's holds a token.
  { home: ".cargo", variable: "CARGO_HOME", parts: ["bin"], brings: [RUSTUP] },
  { home: ".pyenv", variable: "PYENV_ROOT", ...LIKE_RBENV, parts: [...LIKE_RBENV.parts, "pyenv.d"] },
  { home: ".rbenv", variable: "RBENV_ROOT", ...LIKE_RBENV, parts: [...LIKE_RBENV.parts, "rbenv.d"] },
  { home: ".nodenv", variable: "NODENV_ROOT", ...LIKE_RBENV, parts: [...LIKE_RBENV.parts, "nodenv.d"] },
  { home: ".nvm", variable: "NVM_DIR", pass: true, linked: true, parts: ["nvm.sh", "nvm-exec", "alias"] },
  // Its store holds the packages of all the user's projects.
  { home: ".local/share/pnpm", variable: "PNPM_HOME", parts: [], allBut: ["store"] },
  { home: ".volta", variable: "VOLTA_HOME", pass: true, parts: ["bin", "tools"] },
  {
    home: ".asdf",
    variable: "ASDF_DATA_DIR",
    pass: true,
    parts: ["bin", "lib", "shims", "installs", "plugins"],
    choices: [".tool-versions"],
  },
  {
    home: ".local/share/mise",
    variable: "MISE_DATA_DIR",
    program: "mise",
    pass: true,
    parts: ["shims", "installs"],
    choices: [".tool-versions"],
  },
];

/**
 * Interpreters that virtual environments link to, though they are not on PATH, by the variable that names their folder.
 * One in the cell's home would leave an environment that works in no other place.
 */
export const HOME_INTERPRETERS: Readonly<Record<string, string>> = { UV_PYTHON_INSTALL_DIR: ".local/share/uv/python" };

/** A folder with one of these is a self-contained installation, and is shown whole. */
export const INSTALLATION_MARKS: readonly string[] = [
  "conda-meta",
  "pyvenv.cfg",
  "pkg/tool",
  "include/node",
  "lib/modules",
  "jre/lib/rt.jar",
  "Cellar",
];
/** What an installation may keep of the user's logins. */
export const INSTALLATION_SECRETS: readonly string[] = ["etc/npmrc", ".condarc", "condarc", ".mambarc", "pip.conf"];
/** Of any other folder above a `bin`, only these. Maven needs the last two. */
export const INSTALLATION_PARTS: readonly string[] = ["lib", "lib64", "libexec", "include", "boot", "conf/logging"];

/** Passed on where they name something that the cell is shown. */
export const TOOLCHAIN_VARIABLES: readonly string[] = [
  "GOROOT",
  "JAVA_HOME",
  "CONDA_PREFIX",
  "DOTNET_ROOT",
  "LOCALE_ARCHIVE",
];
/** They choose a version, and are passed as they are. */
export const VERSION_VARIABLES: readonly string[] = [
  "PYENV_VERSION",
  "RBENV_VERSION",
  "NODENV_VERSION",
  "RUSTUP_TOOLCHAIN",
];

export const CREDENTIAL_NAME =
  /^(\.(ssh|aws|azure|gnupg|kube|docker|password-store|netrc|npmrc|pypirc|pgpass|git-credentials)|\.env(\..*)?|id_(rsa|dsa|ecdsa|ed25519)(_sk)?|\.?credentials|\.?(credentials?|secrets?|tokens?)\.(json|toml|ya?ml|txt)|\.(secrets?|tokens?)|.*\.(pem|key|p12|pfx|kdbx))$/i;
