// Throw-away keys, and the user's settings for them, as parts of a world's set-up.
import { execFileSync } from "node:child_process";
import fs from "node:fs";
import { makeWorld, until } from "../../support/world.js";

const IDENTITY = `
  git config --remove-section user
  git config --global user.name Dev; git config --global user.email dev@example.test
  git config --global commit.gpgSign true; git config --global tag.gpgSign true; git config --global gc.auto 0`;

/** The keys `signing`, which the settings name, and `other`. Both are in the allowed signers, each under its name. */
export const sshWorld = (t, { user, setup = "" } = {}) =>
  makeWorld(t, {
    user,
    setup: `${IDENTITY}
      mkdir -m 700 ~/.ssh
      for name in signing other; do
        ssh-keygen -qN '' -t ed25519 -C $name -f ~/.ssh/$name; echo "$name $(cat ~/.ssh/$name.pub)" >> ~/.ssh/allowed
      done
      git config --global gpg.format ssh; git config --global user.signingKey '~/.ssh/signing'
      git config --global gpg.ssh.allowedSignersFile ~/.ssh/allowed
      ${setup}`,
  });

/** Keys for Dev and for Other in ~/keyring, which GNUPGHOME names. No setting names a key. */
export async function gpgWorld(t, { user, setup = "" } = {}) {
  let stopAgent = () => {};
  // Before the world's own clean-up, which removes the agent's socket.
  t.after(() => stopAgent());
  const world = await makeWorld(t, { user, setup: `${IDENTITY}\nmkdir -m 700 ~/keyring` });
  world.env.GNUPGHOME = `${world.home}/keyring`;
  stopAgent = () => execFileSync("gpgconf", ["--kill", "all"], { env: world.env, ...world.user.ids });
  await must(
    world.host(`
      for name in 'Dev <dev@example.test>' 'Other <other@example.test>'; do
        gpg -q --batch --passphrase '' --quick-generate-key "$name" ed25519 sign never
      done
      ${setup}`),
  );
  return world;
}

/** Starts an ssh-agent for the world, which ends with it. */
export async function startAgent(world) {
  const socket = (world.env.SSH_AUTH_SOCK = `${world.home}/agent.sock`);
  world.start(["ssh-agent", "-D", "-a", socket]);
  await until(() => fs.existsSync(socket), "the agent's socket");
}

/** The output of a program that has to succeed. */
export async function must(running) {
  const { code, stdout, stderr } = await running;
  if (code !== 0) throw new Error(`it ended with ${code}: ${stdout}${stderr}`);
  return stdout.trim();
}

/** What the user's own git says of the newest commits: the subject, the verdict and the signer of each. */
export async function verdicts(world, count = 1, folder = ".") {
  return (await must(world.host(`git -C ${folder} log -${count} --format='%s %G? %GS'`))).split("\n");
}

export const allowing = (world, more = "") => ({ flags: world.policy(`[signing]\naction = "allow"\n${more}`) });

/** Shell functions for a cell. `commit NAME` may fail, and `object` prints a well-formed commit. */
export const HELPERS = `
  commit() { git "\${@:2}" commit -q --allow-empty -m "$1" || echo "failed: $1"; }
  object() { printf 'tree %040d\\nauthor A <a> 1 +0000\\ncommitter Dev <dev@example.test> 1 +0000\\n\\n%s\\n' 0 "$1"; }
  ask() { /cellward/signing/ask /cellward/signing.sock "$@"; }
`;
