// What is dangerous to grant. Refusals and the `policy` commands warn with the same words.
import type { Environment } from "../../broker/protocol/folders.js";
import { wildcardMatches } from "../../broker/protocol/patterns/wildcard.js";
import { baseName, beneath, joinPath, pathText, rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { truePath } from "../language/true-path.js";
import { CREDENTIAL_PATTERNS, CREDENTIAL_STORES, STORE_VARIABLES } from "../presets/credential-stores.js";

const words = (text: string): string[] => text.split(/\s+/);

const RUN_BY_THE_HOST = words(`.bashrc .bash_profile .bash_login .bash_logout .profile .zshrc .zshenv .zprofile .vimrc
  .vim .emacs.d .gitconfig .config .local/bin .local/lib .local/share/applications bin .cargo/bin go/bin .nvm .pyenv
  .rustup .vscode .vscode-server .zlogin .zlogout .bash_aliases .bashrc.d .oh-my-zsh .cshrc .tcshrc .kshrc .xinitrc
  .xprofile .xsession .xsessionrc .pam_environment .tmux.conf .screenrc .emacs .forward .local/share/systemd
  /usr /bin /sbin /lib /etc /opt /var/spool`);
const COMMANDING_SOCKET =
  /(docker|podman|containerd|crio|buildkitd|libvirt|lxd|incus)[^/]*(\.sock(et)?|-sock|\/[^/]*sock(et)?)$|\/bus$|system_bus_socket$|systemd\/private$/;
const SOCKET_FOLDERS = words("/run/docker.sock /run/podman /run/containerd /run/user /run/dbus");

const placeOf = (name: string, home: RawPath): RawPath =>
  name.startsWith("/") ? (name as RawPath) : joinPath(home, name);
const overlaps = (path: RawPath, place: RawPath): boolean =>
  (beneath(path, place) ?? beneath(place, path)) !== undefined;

/** The user's credential stores. One that is a symlink also counts where it leads. */
export type Stores = readonly { readonly named: RawPath; readonly real: RawPath }[];

/** `env` may have variables that move a store. */
export function credentialStores(home: RawPath, env: Environment = {}): Stores {
  const moved = Object.entries(STORE_VARIABLES).flatMap(([variable, usual]) =>
    (env[variable] ?? "")
      .split(":")
      .filter((to) => to.startsWith("/"))
      .flatMap((to) =>
        CREDENTIAL_STORES.filter((store) => `${store}/`.startsWith(`${usual}/`) || usual.startsWith(`${store}/`)).map(
          (store) => rawPath(to + store.slice(usual.length)),
        ),
      ),
  );
  return [...CREDENTIAL_STORES.map((name) => placeOf(name, home)), ...moved].map((named) => ({
    named,
    real: truePath(named).path,
  }));
}

/** For a path that holds a credential store, or lies in one. */
export function credentialHazard(path: RawPath, stores: Stores): string | undefined {
  const store = stores.find(({ named, real }) => overlaps(path, named) || overlaps(path, real));
  return store && `this shows cells credentials in ${pathText(store.named)}`;
}

export function grantHazard(
  path: RawPath,
  writable: boolean,
  home: RawPath,
  stores = credentialStores(home),
): string | undefined {
  const overlapping = (names: readonly string[]): RawPath | undefined =>
    names.map((name) => placeOf(name, home)).find((place) => overlaps(path, place));
  const credentials = credentialHazard(path, stores);
  if (credentials) return credentials;
  // Another user's home, a backup of one, or the Windows profile under WSL.
  const elsewhere =
    CREDENTIAL_STORES.find((name) => `${path}/`.toLowerCase().includes(`/${name}/`.toLowerCase())) ??
    words(CREDENTIAL_PATTERNS).find((pattern) => wildcardMatches(pattern, baseName(path)));
  if (elsewhere) return `this shows cells credentials in a ${elsewhere}`;
  if (overlapping(SOCKET_FOLDERS) || COMMANDING_SOCKET.test(path)) return socketHazard("/run/docker.sock" as RawPath);
  return writable ? executionHazard(path, home) : undefined;
}

export function executionHazard(path: RawPath, home: RawPath): string | undefined {
  const executed = RUN_BY_THE_HOST.map((name) => placeOf(name, home)).find((place) => overlaps(path, place));
  return executed && `the host runs what is in ${pathText(executed)}, outside any cell`;
}

export function socketHazard(path: RawPath): string | undefined {
  if (COMMANDING_SOCKET.test(path))
    return "a container engine's or a service manager's socket lets a cell run anything on the host";
  return /ssh|gpg-agent|keyring/.test(path) ? "a key agent's socket lets a cell sign in as you" : undefined;
}

export function looksSecret(variable: string): boolean {
  return /TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(KEY|PAT|AUTH)($|_)/i.test(variable);
}
