// Which keys of a tool's settings hold a login, and which registry each is for. The registry always comes from the
// user's own settings: a cell can write a project's.
import { isLoopback } from "../decide/address.js";

export interface Setting {
  readonly key: string;
  readonly value: string;
  readonly file?: string;
  /** Where it starts in that file, and where the element around it does, such as a `<server>`. */
  readonly field: { readonly start: number; readonly parent?: number };
}

export interface LoginRule {
  readonly key: RegExp;
  /** `parts` are the groups of `key`. `all` are the tool's settings, the one that counts last. */
  url(parts: readonly (string | undefined)[], all: readonly Setting[], login: Setting): string | undefined;
  onlyIf?(parts: readonly (string | undefined)[], all: readonly Setting[], login: Setting): boolean;
  /** `pair` is `user:password`, plain or in Base64. */
  readonly encoding?: "base64" | "pair";
  /** It is no registry's token for downloads, so each use needs approval. */
  readonly alwaysAsks?: true;
  /** Only the host of `url` counts. */
  readonly isForHost?: true;
}

/** Keys that hold the address of a registry. A login in any other URL is for who knows what, so its use needs approval. */
export const NAMES_REGISTRY = new RegExp(
  String.raw`^(?!(?:env|vars|tasks|alias|aliases)\.).*(?:registry(?:_?server)?|index(?:[-_]url)?|find[-_]links|GOPROXY|` +
    String.raw`(?:index|registry|mirror|repository)\.url|install\.scopes\.[^.]+(?:\.url)?)$`,
  "i",
);

/** GitHub's word for the password of a login whose name is a token. */
export const NO_PASSWORD = "x-oauth-basic";

const NPM_REGISTRY = "https://registry.npmjs.org/";
const YARN_REGISTRY = "https://registry.yarnpkg.com/";

const valueOf = (all: readonly Setting[], key: string): string | undefined =>
  all.findLast((setting) => setting.key === key)?.value;

/** The first of these that is set. A variable's name has any case. */
const firstOf = (all: readonly Setting[], ...keys: string[]): string | undefined =>
  keys.map((name) => all.findLast(({ key }) => key.toLowerCase() === name.toLowerCase())?.value).find(Boolean);

const beside = (all: readonly Setting[], { file, field }: Setting, name: string): string | undefined =>
  all.find(
    (setting) => setting.file === file && setting.field.parent === field.parent && setting.key.endsWith(`.${name}`),
  )?.value;

/** For `//host/path`. It is HTTPS, unless the settings use HTTP there, or name no scheme for the user's own machine. */
function withScheme(address: string, all: readonly Setting[]): string {
  const url = URL.parse(`https:${address}`);
  if (!url) return address;
  const named = all.map(({ value }) => URL.parse(value)).findLast((other) => other?.host === url.host);
  const isLocal = url.hostname === "localhost" || isLoopback(url.hostname);
  return (named?.protocol ?? (isLocal ? "http:" : "https:")) + address;
}

function npmLogin(name: string, encoding?: LoginRule["encoding"]): LoginRule {
  return {
    key: new RegExp(`^(?:(//.+):)?${name}$`),
    url: ([address], all) =>
      address
        ? withScheme(address, all)
        : (firstOf(all, "npm_config_registry", "YARN_REGISTRY", "registry") ?? NPM_REGISTRY),
    encoding,
  };
}

export const NPM = [npmLogin("_authToken"), npmLogin("_auth", "pair"), npmLogin("_password", "base64")];

function yarnLogin(name: string, encoding?: LoginRule["encoding"]): LoginRule {
  return {
    key: new RegExp(`^(?:npmRegistries\\.(.+)\\.|(npmScopes\\..+\\.))?${name}$`),
    url([registry, scope = ""], all) {
      if (registry) return registry.startsWith("//") ? withScheme(registry, all) : registry;
      const ofScope = scope ? valueOf(all, `${scope}npmRegistryServer`) : undefined;
      return ofScope ?? firstOf(all, "YARN_NPM_REGISTRY_SERVER", "npmRegistryServer") ?? YARN_REGISTRY;
    },
    encoding,
  };
}

export const YARN = [yarnLogin("npmAuthToken"), yarnLogin("npmAuthIdent", "pair")];

export const BUN: readonly LoginRule[] = [
  {
    key: /^(install\.(?:registry|scopes\..+))\.(?:token|password)$/,
    url: ([table], all) =>
      valueOf(all, `${table}.url`) ??
      firstOf(all, "install.registry.url", "install.registry", "BUN_CONFIG_REGISTRY") ??
      NPM_REGISTRY,
  },
];

/** Cargo's variables spell a key in capitals, with `_` for `.` and `-`. */
const asCargoVariable = (key: string): string =>
  key.startsWith("CARGO_") ? key : `CARGO_${key.toUpperCase().replace(/[.-]/g, "_")}`;

export const CARGO: readonly LoginRule[] = [
  {
    key: /^(registries\..+\.|CARGO_REGISTRIES_\w+_)(?:token|TOKEN)$/,
    url([registry = ""], all) {
      const index = all.findLast(({ key }) => asCargoVariable(key) === `${asCargoVariable(registry)}INDEX`);
      // The crates lie beside the index.
      return index?.value.replace(/^sparse\+|(?<=\/)index\/?$/g, "");
    },
  },
  { key: /^registry\.token$/, url: () => "https://crates.io/api/", alwaysAsks: true },
];

/** The id may stand before or after the setting, so the server is found by where its element starts. */
function serverIdOf({ file, field }: Setting, all: readonly Setting[]): string | undefined {
  const ids = all.filter((setting) => setting.file === file && setting.key === "settings.servers.server.id");
  return ids.findLast(({ field: { parent = Infinity } }) => parent < field.start)?.value;
}

export const MAVEN: readonly LoginRule[] = [
  {
    key: /^settings\.servers\.server\.(?:password|configuration\.httpHeaders\.property\.(value))$/,
    // GitLab takes its token in a header. The proxy swaps placeholders only in headers with such names.
    onlyIf: ([header], all, login) => !header || /(?:^|-)(?:token|key)$/i.test(beside(all, login, "name") ?? ""),
    url(_, all, login) {
      // Maven decrypts a password in braces with a key that stays outside.
      if (/\{.*\}/.test(login.value)) return undefined;
      const id = serverIdOf(login, all);
      if (id === undefined) return undefined;
      const repository = all.find(({ key, value }) => value === id && /\.(?:mirror|\w*[rR]epository)\.id$/.test(key));
      return repository && beside(all, repository, "url");
    },
  },
];

const SOUNDS_LIKE_REPOSITORY = /maven|m2|repo|nexus|artifact|jfrog|packages|pkg|gradle|releases|snapshots/i;

/**
 * Properties have no fixed names. A login counts if a repository's URL of the same name stands beside it, as `corpUrl`
 * does beside `corpPassword`. Builds keep the logins of other services there too, such as `vaultToken`.
 */
export const GRADLE: readonly LoginRule[] = [
  {
    key: /^(.+?)[._]?(?:password|token)$/i,
    url: ([name = ""], all) =>
      all.findLast(
        ({ key, value }) =>
          key.startsWith(name) &&
          /^[._]?(?:context|repo|repository)?[._]?url$/i.test(key.slice(name.length)) &&
          SOUNDS_LIKE_REPOSITORY.test(key + value),
      )?.value,
  },
];

export const NETRC: readonly LoginRule[] = [
  { key: /^(.+)\.password$/, url: ([machine]) => `https://${machine}/`, alwaysAsks: true, isForHost: true },
  {
    key: /^(.+)\.login$/,
    onlyIf: ([machine], all) => valueOf(all, `${machine}.password`) === NO_PASSWORD,
    url: ([machine]) => `https://${machine}/`,
    alwaysAsks: true,
    isForHost: true,
  },
];
