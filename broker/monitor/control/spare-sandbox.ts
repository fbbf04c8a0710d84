// Bubblewrap, started ahead for a kept monitor's next run. It makes empty namespaces with the home and /tmp in them, and
// waits. All that depends on the policy, the workspace or the caller is added when a run takes it.
import { randomBytes } from "node:crypto";
import { mkdirSync, rmdirSync } from "node:fs";
import path from "node:path";
import type { Argument } from "../../../cell-launcher/plan/bubblewrap.js";
import { startBubblewrap, type SandboxLaunch } from "../../../cell-launcher/spawn/bubblewrap.js";
import type { NativeProgram } from "../../../cell-launcher/spawn/native-program.js";
import { restoreAccess } from "../../../cell-launcher/spawn/plant.js";
import { Descriptor } from "../../../native/binding/descriptor.js";
import { O, openTrusted } from "../../../native/binding/open.js";
import { Owner } from "../../../native/binding/owner.js";
import { rawPath } from "../../../native/binding/raw-path.js";
import { identityOf, statusOf } from "../../../native/binding/status.js";
import { openPeer, openPseudoTerminal } from "../../../native/binding/terminal.js";
import { identityAt } from "../../protocol/control/sockets.js";
import type { Folders } from "../../protocol/folders.js";
import { runFolder } from "../run/private-folders.js";

/** The first launch of the last run, which the next is expected to repeat. */
interface Model extends Disposable {
  readonly folders: Folders;
  readonly program: string;
  /** Undefined stands for the run's /tmp. */
  readonly options: readonly (Argument | undefined)[];
  readonly hasTerminal: boolean;
}

/** Equal for two launches that make the same sandbox. A sandbox holds its objects, so none of their numbers is reused. */
function keyOf({ program, options, terminal }: SandboxLaunch): string {
  const named = (one?: Argument): unknown => (one instanceof Descriptor ? [identityOf(statusOf(one))] : one);
  return JSON.stringify([program, identityAt(program), named(terminal), options.map(named)]);
}

export class SpareSandbox implements Disposable {
  #model: Model | undefined;
  #isFirstOfRun = true;
  #spare: { readonly key: string; readonly sandbox: NativeProgram } | undefined;
  /** The spare was made with these two, so a run has to take them in order to match it. */
  #tmp: string | undefined;
  #terminal: Descriptor | undefined;

  /** An empty folder for the run's /tmp, which the run then removes. */
  takeTmp(folders: Folders): string | undefined {
    const folder = this.#tmp;
    if (folder === undefined || path.dirname(folder) !== path.dirname(runFolder(folders, ""))) return undefined;
    this.#tmp = undefined;
    return folder;
  }

  /** The multiplexer side of an unused pseudo-terminal. The caller owns it. */
  takeTerminal(): Descriptor | undefined {
    const terminal = this.#terminal;
    this.#terminal = undefined;
    return terminal;
  }

  /** The same as `startBubblewrap`, for a cell that has the run's `tmp`. */
  start(launch: SandboxLaunch, tmp: Descriptor, folders: Folders): NativeProgram {
    if (!this.#isFirstOfRun) return startBubblewrap(launch);
    this.#isFirstOfRun = false;
    const sandbox = this.#spare?.key === keyOf(launch) ? this.#spare.sandbox : undefined;
    if (sandbox) this.#spare = undefined;
    else this.#drop();
    this.#remember(launch, tmp, folders);
    return sandbox ?? startBubblewrap(launch);
  }

  #remember({ program, options, terminal }: SandboxLaunch, tmp: Descriptor, folders: Folders): void {
    using owner = new Owner();
    const copy = (one: Argument): Argument =>
      one instanceof Descriptor ? owner.own(Descriptor.duplicate(one.fd)) : one;
    const copies = options.map((one) => (one === tmp ? undefined : copy(one)));
    const held = owner.move();
    this.#model?.[Symbol.dispose]();
    const hasTerminal = terminal !== undefined;
    this.#model = { folders, program, options: copies, hasTerminal, [Symbol.dispose]: () => held[Symbol.dispose]() };
  }

  /** Call between runs. If this fails, the next run starts bubblewrap itself, and reports the cause. */
  prepare(): void {
    this.#isFirstOfRun = true;
    this.#drop();
    try {
      if (this.#model) this.#startSpare(this.#model);
    } catch {
      this.#drop();
    }
  }

  #startSpare({ folders, program, options, hasTerminal }: Model): void {
    const folder = runFolder(folders, `spare-${randomBytes(6).toString("hex")}`);
    mkdirSync(folder, { mode: 0o700 });
    this.#tmp = folder;
    using tmp = openTrusted(rawPath(folder), O.PATH | O.DIRECTORY | O.NOFOLLOW);
    this.#terminal = hasTerminal ? openPseudoTerminal() : undefined;
    using terminal = this.#terminal && openPeer(this.#terminal);
    // The last run's program may have locked its home.
    for (const one of options) if (one instanceof Descriptor && statusOf(one).type === "directory") restoreAccess(one);
    const launch = { program, options: options.map((one) => one ?? tmp), terminal };
    const spare = (this.#spare = { key: keyOf(launch), sandbox: startBubblewrap(launch) });
    void spare.sandbox.process.ended.then(() => this.#spare === spare && this.#drop());
  }

  #drop(): void {
    this.#spare?.sandbox[Symbol.dispose]();
    this.#spare = undefined;
    this.takeTerminal()?.[Symbol.dispose]();
    try {
      if (this.#tmp !== undefined) rmdirSync(this.#tmp);
    } catch {
      // Its name says whose it is, so a later run removes it once this process has gone.
    }
    this.#tmp = undefined;
  }

  /** It can be used again afterwards. */
  [Symbol.dispose](): void {
    this.#drop();
    this.#model?.[Symbol.dispose]();
    this.#model = undefined;
  }
}
