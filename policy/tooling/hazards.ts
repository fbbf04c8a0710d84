// What is dangerous to show a cell, or to let it write. Questions, remedies and the `policy` commands all go by this.
import { resolve } from "node:path";
import type { Environment } from "../../broker/protocol/folders.js";
import { beneath, joinPath, pathText, rawPath, type RawPath } from "../../native/binding/raw-path.js";
import { rulesAnywhere } from "../language/rules-anywhere.js";
import { truePath } from "../language/true-path.js";
import { CREDENTIAL_STORES } from "../presets/credential-stores.js";
import { namesOf, placesElsewhere, type Place } from "./home-names.js";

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

/** Where this user's secrets and programs are. With it, a path is judged without being looked up. */
export interface UsersPlaces {
  /** The home folder's name and its true path. */
  readonly homes: readonly RawPath[];
  readonly elsewhere: readonly Place[];
  /** The credential stores, also where a symlink or a variable has moved them. */
  readonly stores: readonly Place[];
  readonly onPath: readonly RawPath[];
}

export function usersPlaces(home: RawPath, env: Environment = {}): UsersPlaces {
  const withTruePath = (path: RawPath): RawPath[] => [...new Set([path, truePath(path).path])];
  const usual = CREDENTIAL_STORES.map((name) => placeOf(name, home));
  const elsewhere = placesElsewhere(home, env);
  const moved = elsewhere.filter(({ name }) => usual.some((store) => beneath(store, name) !== undefined));
  const folders = (env.PATH ?? "").split(":").filter((folder) => folder.startsWith("/"));
  return {
    homes: withTruePath(home),
    elsewhere,
    stores: [...usual.map((name) => ({ name, at: name })), ...moved],
    onPath: folders.flatMap((folder) => withTruePath(rawPath(resolve(folder)))),
  };
}

/** For a path that holds a credential store, or lies in one. */
export function credentialHazard(path: RawPath, { stores }: UsersPlaces): string | undefined {
  const store = stores.find(({ at }) => overlaps(path, at));
  return store && `this shows cells credentials in ${pathText(store.name)}`;
}

/** For a path that has a secret's name or lies in a store, in any folder. */
export function secretHazard(path: RawPath, { elsewhere }: UsersPlaces): string | undefined {
  const rule = namesOf(path, elsewhere)
    .map((name) => rulesAnywhere().at(name).hide?.rule)
    .find(Boolean);
  if (!rule) return undefined;
  return rule.name.startsWith("secret/") ? `a file of this name may hold secrets (${rule.name})` : rule.reason;
}

/** For a path that the host would execute, or that holds a place of the user's programs. */
export function executionHazard(path: RawPath, { homes, elsewhere, onPath }: UsersPlaces): string | undefined {
  const places = homes.flatMap((home) => RUN_BY_THE_HOST.map((name) => placeOf(name, home)));
  const reasons = namesOf(path, elsewhere).flatMap((name) => {
    const executed = places.find((place) => overlaps(name, place));
    const { writeLimits = [], byContent } = rulesAnywhere().at(name);
    return [
      executed && `the host runs what is in ${pathText(executed)}, outside any cell`,
      ...[...writeLimits, byContent].map((one) => one?.rule.reason),
      /\.git(\/|$)/i.test(name) ? "git runs a repository's hooks and settings, outside any cell" : undefined,
    ];
  });
  const folder = onPath.find((one) => overlaps(path, one));
  return reasons.find(Boolean) ?? (folder && `${pathText(folder)} is a folder of your PATH`);
}

/** A grant also opens all that is beneath it, and its sockets. */
export function grantHazard(path: RawPath, writable: boolean, places: UsersPlaces): string | undefined {
  const hasSocket = SOCKET_FOLDERS.some((folder) => overlaps(path, folder as RawPath)) || COMMANDING_SOCKET.test(path);
  return (
    credentialHazard(path, places) ??
    (hasSocket ? socketHazard("/run/docker.sock" as RawPath) : undefined) ??
    secretHazard(path, places) ??
    (writable ? executionHazard(path, places) : undefined)
  );
}

export function socketHazard(path: RawPath): string | undefined {
  if (COMMANDING_SOCKET.test(path))
    return "a container engine's or a service manager's socket lets a cell run anything on the host";
  return /ssh|gpg-agent|keyring/.test(path) ? "a key agent's socket lets a cell sign in as you" : undefined;
}

export function looksSecret(variable: string): boolean {
  return /TOKEN|SECRET|PASSW|CREDENTIAL|(^|_)(KEY|PAT|AUTH)($|_)/i.test(variable);
}
