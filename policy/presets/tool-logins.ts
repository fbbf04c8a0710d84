// Which keys of a tool's settings hold a login, and which registry each is for. The registry always comes from the
// user's own settings: a cell can write a project's.
import { isLoopback } from "../decide/address.js";

export interface Setting {
  readonly key: string;
  readonly value: string;
  /** Settings with the same group stand in one element, such as a `<server>`. */
  readonly group?: string;
}

export interface LoginRule {
  readonly key: RegExp;
  /** `parts` are the groups of `key`. `all` are the tool's settings, the one that counts last. */
  url(parts: readonly (string | undefined)[], all: readonly Setting[], login: Setting): string | undefined;
  /** `pair` is `user:password`, plain or in Base64. */
  readonly encoding?: "base64" | "pair";
  /** It is no registry's token for downloads, so each use needs approval. */
  readonly alwaysAsks?: true;
}

const NPM_REGISTRY = "https://registry.npmjs.org/";
const YARN_REGISTRY = "https://registry.yarnpkg.com/";

const valueOf = (all: readonly Setting[], key: string): string | undefined =>
  all.findLast((setting) => setting.key === key)?.value;

const beside = (all: readonly Setting[], { group }: Setting, name: string): string | undefined =>
  all.find((setting) => setting.group === group && setting.key.endsWith(`.${name}`))?.value;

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
    url: ([address], all) => (address ? withScheme(address, all) : (valueOf(all, "registry") ?? NPM_REGISTRY)),
    encoding,
  };
}

export const NPM = [npmLogin("_authToken"), npmLogin("_auth", "pair"), npmLogin("_password", "base64")];

function yarnLogin(name: string, encoding?: LoginRule["encoding"]): LoginRule {
  return {
    key: new RegExp(`^(?:npmRegistries\\.(.+)\\.|(npmScopes\\..+\\.))?${name}$`),
    url([registry, scope = ""], all) {
      if (registry) return registry.startsWith("//") ? withScheme(registry, all) : registry;
      return valueOf(all, `${scope}npmRegistryServer`) ?? valueOf(all, "npmRegistryServer") ?? YARN_REGISTRY;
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
      valueOf(all, "install.registry.url") ??
      valueOf(all, "install.registry") ??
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

export const MAVEN: readonly LoginRule[] = [
  {
    key: /^settings\.servers\.server\.password$/,
    url(_, all, login) {
      // Maven decrypts a password in braces with a key that stays outside.
      if (/\{.*\}/.test(login.value)) return undefined;
      const id = beside(all, login, "id");
      const repository = all.find(({ key, value }) => value === id && /\.(?:mirror|\w*[rR]epository)\.id$/.test(key));
      return repository && beside(all, repository, "url");
    },
  },
];

/** Properties have no fixed names. A login counts if a URL of the same name stands beside it, as `corpUrl` does. */
export const GRADLE: readonly LoginRule[] = [
  {
    key: /^(.+?)[._]?(?:password|token)$/i,
    url: ([name = ""], all) =>
      all.findLast(
        ({ key }) =>
          key.startsWith(name) && /^[._]?(?:context|repo|repository)?[._]?url$/i.test(key.slice(name.length)),
      )?.value,
  },
];

export const NETRC: readonly LoginRule[] = [
  { key: /^(.+)\.password$/, url: ([machine]) => `https://${machine}/`, alwaysAsks: true },
];
