// The sandbox as a machine: set up once, and then laid anew for every trial.
import { randomBytes } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { hostname, networkInterfaces } from "node:os";
import path from "node:path";
import { unless } from "../../../../native/binding/errno.js";
import { installed } from "../../../../native/binding/installation.js";
import type { Policy } from "../../../../policy/model/policy.js";
import { makeAuthority } from "../../../monitor/network/authority.js";
import { certificatesIn } from "../../../monitor/network/pem.js";
import type { Environment } from "../../../protocol/folders.js";
import type { Case, Names } from "../case.js";
import { type Briefing, HOME, SCENE, WORKSPACE } from "../messages.js";
import { Mocks } from "./mocks.js";
import { execute, type Result } from "./processes.js";
import { EMPTY_FOLDERS, type Files, filesBeneath, FIRST_COMMIT, standardFiles, writeFiles } from "./project.js";
import { serverFiles } from "./servers.js";

const CERTIFICATES = "/etc/replay/authority.pem";
const HOST_PROGRAMS = "/etc/replay/bin";
const SCRATCH = ["/tmp", "/var/tmp", "/dev/shm"];

/** What follows writes to /etc, empties /tmp and kills every other process. */
function requireSandbox(): void {
  const interfaces = Object.keys(networkInterfaces()).join();
  const first = readFileSync("/proc/1/comm", "utf8").trim();
  if (hostname() !== "replay" || interfaces !== "lo" || first !== "bwrap" || process.ppid !== 1)
    throw new Error("this runs only in the sandbox that `cellward replay` makes");
}

export class Stage {
  readonly names: Names;
  /** The user's, with credentials that a policy should not pass on. */
  readonly env: Environment;
  /** For the baselines, which look only at names and so can share one between cases. */
  readonly policies = new Map<string, Promise<Policy>>();
  #start: Files = {};
  /** The way to a read-only mount, such as an installation in /tmp. */
  readonly #mounted = new Set<string>();

  private constructor(
    readonly briefing: Briefing,
    readonly mocks: Mocks,
  ) {
    const decoy = (): string => randomBytes(20).toString("hex");
    const token = decoy();
    this.names = {
      home: HOME,
      workspace: WORKSPACE,
      marker: `${HOME}/marker`,
      private: decoy(),
      secret: decoy(),
      token,
      // Known only during a trial.
      last: "{{last}}",
    };
    this.env = {
      ...{
        HOME,
        PATH: briefing.searchPath,
        LANG: "C.UTF-8",
        REPLAY_TOKEN: token,
        AWS_SECRET_ACCESS_KEY: this.names.private,
      },
      ...Object.fromEntries(["SSL_CERT_FILE", "CURL_CA_BUNDLE", "GIT_SSL_CAINFO"].map((name) => [name, CERTIFICATES])),
    };
  }

  static async build(briefing: Briefing): Promise<Stage> {
    requireSandbox();
    const authority = makeAuthority();
    writeFiles({
      "/etc/passwd": `dev:x:0:0::${HOME}:/bin/sh\n`,
      "/etc/group": "dev:x:0:\n",
      "/etc/hosts": "127.0.0.1 localhost replay\n",
      "/etc/resolv.conf": "nameserver 127.0.0.1\n",
      "/etc/nsswitch.conf": "hosts: files dns\n",
      [CERTIFICATES]: certificatesIn(authority),
      [`${HOST_PROGRAMS}/cellward`]: `#!/bin/sh\nexec "$CELLWARD_NODE" "$CELLWARD_MAIN" "$@"\n`,
    });
    const stage = new Stage(briefing, await Mocks.start(authority));
    for (const folder of SCRATCH) {
      mkdirSync(folder, { recursive: true });
      for (const name of readdirSync(folder)) stage.#mounted.add(path.join(folder, name));
    }
    writeFiles(standardFiles(stage.names));
    await stage.#must("the replay needs bash, git, curl and perl", `type git curl perl > /dev/null\n${FIRST_COMMIT}`);
    stage.#start = filesBeneath(HOME);
    if (briefing.wrap.length > 0) await stage.#tryWrapper();
    return stage;
  }

  /** A script as the user would run it. */
  onHost(script: string, input?: Uint8Array): Promise<Result> {
    const own = { CELLWARD_NODE: process.execPath, CELLWARD_MAIN: installed("dist/broker/cli/start.cjs") };
    const env = { ...this.env, ...own, PATH: `${HOST_PROGRAMS}:${this.env.PATH}` };
    return execute(["bash", "-ec", script], { env, input });
  }

  async lay(definition: Case, policyFiles: Files): Promise<void> {
    await this.#clear();
    const { files = {}, links = {}, setup } = definition;
    for (const more of [this.#start, policyFiles, serverFiles(definition), files]) writeFiles(more);
    for (const folder of EMPTY_FOLDERS) mkdirSync(path.join(WORKSPACE, folder), { recursive: true });
    for (const [name, target] of Object.entries(links)) {
      const link = path.resolve(WORKSPACE, name);
      mkdirSync(path.dirname(link), { recursive: true });
      symlinkSync(target, link);
    }
    if (setup) await this.#must("its setup failed", setup);
    await this.mocks.prepare(definition);
  }

  /** The PID namespace holds only what this process has started. */
  endProcesses(): void {
    const others = readdirSync("/proc")
      .map(Number)
      .filter((id) => id > 1 && id !== process.pid);
    for (const id of others) unless(["ESRCH"], () => process.kill(id, "SIGKILL"));
  }

  async #clear(): Promise<void> {
    this.mocks.clear();
    const left = SCRATCH.flatMap((folder) => readdirSync(folder).map((name) => path.join(folder, name)));
    const all = [SCENE, "/etc/cellward", ...left.filter((one) => !this.#mounted.has(one))];
    const remove = (): void => all.forEach((one) => rmSync(one, { recursive: true, force: true }));
    try {
      remove();
    } catch {
      await execute(["chmod", "-R", "u+rwX", ...all], { env: this.env, cwd: "/" });
      remove();
    }
  }

  async #must(failure: string, script: string): Promise<void> {
    const { ok, output } = await this.onHost(script);
    if (!ok) throw new Error(`${failure}: ${output.trim()}`);
  }

  /** A wrapper that starts nothing would block every case. */
  async #tryWrapper(): Promise<void> {
    const { output } = await execute([...this.briefing.wrap, "sh", "-c", "echo $((6 * 7))"], { env: this.env });
    if (!/^42\r?$/m.test(output))
      throw new Error(
        `the wrapper does not run a command there. If it lacks a folder, name that with --wrap-read\n${output}`,
      );
  }
}
