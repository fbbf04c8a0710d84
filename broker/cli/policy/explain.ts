// Takes a request through the resolve and decide steps of the operation that would enforce it, and no further.
import { listFolder, readUnscanned } from "../../monitor/files/file-tools.js";
import { publishes } from "../../proxy/http/headers.js";
import { decideCommand, describeCommand } from "../../monitor/programs/review.js";
import { useTool } from "../../monitor/servers/use-tool.js";
import type { Cell, Run } from "../../monitor/context.js";
import type { Subject } from "../../monitor/subject.js";
import { describeRule } from "../../monitor/refusal.js";
import { describeRemedy, remedyToChange } from "../../monitor/remedy/describe.js";
import type { RemedySite } from "../../monitor/remedy/site.js";
import { decideName, decideWay, describeEndpoint, knownWay } from "../../monitor/network/endpoint.js";
import { decideWrite } from "../../monitor/files/file-decision.js";
import { resolveFile } from "../../monitor/files/resolve.js";
import { onlyReads } from "../../monitor/programs/command.js";
import { type HeldRequest, resolveRequest } from "../../monitor/programs/without-shell.js";
import { absoluteFrom } from "../../monitor/programs/resolve.js";
import { createFlows } from "../../monitor/run/flows.js";
import { createWitness } from "../../monitor/secrets/witness.js";
import { RunMounts } from "../../monitor/run/mounts.js";
import { CellwardError } from "../../protocol/errors.js";
import type { Environment } from "../../protocol/folders.js";
import { visible } from "../../protocol/visible.js";
import { withoutCapabilities } from "../../../native/binding/credentials.js";
import { unless } from "../../../native/binding/errno.js";
import { Owner } from "../../../native/binding/owner.js";
import { beneath, pathText, type RawPath, rawPath } from "../../../native/binding/raw-path.js";
import { withModelRoute } from "../../../policy/decide/narrow.js";
import type { LoadOptions } from "../../../policy/language/layers.js";
import type { Example } from "../../../policy/language/schema.js";
import { truePath } from "../../../policy/language/true-path.js";
import { type Decision, type RuleRef, strictest } from "../../../policy/model/decision.js";
import type { Policy } from "../../../policy/model/policy.js";
import { parseArguments } from "../../../policy/programs/arguments.js";
import { parseRequest } from "./request.js";

export interface Query extends Pick<Example, "read" | "write" | "url" | "tool" | "arguments"> {
  readonly run?: string | readonly string[];
}

export interface Explanation {
  readonly subject: Subject;
  readonly decision: Example["expect"];
  readonly rule: RuleRef;
  readonly beaten: readonly RuleRef[];
  readonly notes: readonly string[];
}

function explanation(subject: Subject, { effect, rule, beaten = [] }: Decision, ...notes: string[]): Explanation {
  return { subject, decision: effect, rule, beaten, notes };
}

export class Explainer implements Disposable {
  readonly #owner: Owner;
  readonly #cell: Cell;
  /** An agent's own requests to the network, which have its model's route too. */
  readonly #agent: Cell;

  constructor(policy: Policy, { workspace, folders, policyFile, agent = "" }: LoadOptions, callerEnv: Environment) {
    using owner = new Owner();
    const record = (): void => undefined;
    // It has no log, journal, queue or secrets: only the later steps of a request use those.
    const run = {
      ...{
        id: "",
        workspace,
        startFolder: workspace,
        folders,
        policyFile,
        callerEnv,
        policy,
        umask: 0o022,
        searchPath: "" as RawPath,
      },
      witness: createWitness({ policy: () => policy, record }),
      flows: createFlows(record),
      ended: new AbortController().signal,
      tell: record,
      abort: record,
    } satisfies Partial<Run>;
    const runMounts = owner.own(new RunMounts(run as unknown as Run));
    run.searchPath = rawPath(runMounts.runtime.env.PATH ?? "");
    const model = policy.agents[agent]?.model;
    this.#cell = owner.own(runMounts.openCell({ label: "explain" }));
    this.#agent = owner.own(
      runMounts.openCell({ label: "explain", narrow: model && ((one) => withModelRoute(one, model)) }),
    );
    this.#owner = owner.move();
  }

  get site(): RemedySite {
    return this.#cell;
  }

  /** Relative names start at `folder` if that is in the workspace, and else at the workspace's top. */
  async explain({ read, write, run, url, tool = "", arguments: given = {} }: Query, folder = ""): Promise<Explanation> {
    const cell = this.#cell;
    const { workspace } = cell.run;
    const cwd = beneath(workspace, rawPath(folder)) === undefined ? workspace : rawPath(folder);
    const name = read ?? write;
    if (name !== undefined) return withoutCapabilities(() => this.#file(name, cwd, write !== undefined));
    if (run !== undefined) return withoutCapabilities(() => this.#command(run, cwd));
    if (url !== undefined) return this.#endpoint(url);
    const [, server, own = tool] = /^(.+?)__(.+)$/.exec(tool) ?? [];
    using held = await useTool.resolve(cell, { server, tool: own, arguments: given });
    return explanation({ ...useTool.describe(cell, held), object: tool }, useTool.decide(cell, held));
  }

  #file(name: string, cwd: RawPath, writes: boolean): Explanation {
    const cell = this.#cell;
    const path = absoluteFrom(cwd, rawPath(name.replace(/^~(?=\/|$)/, () => cell.run.folders.home)));
    // With `trace`, a name resolves even where its folders do not exist yet.
    using file = resolveFile(cell.view, path, { follow: true, trace: () => undefined });
    const subject = {
      ...readUnscanned.describe(cell, file),
      ...(writes && { verb: "write", facts: { path: file.path, access: "write" } }),
    };
    if (writes) return explanation(subject, decideWrite(cell, file));

    const decision = listFolder.decide(cell, file);
    const named = cell.policy.files.at(file.path).read;
    const rule = cell.survey.hidden.ruleAt(file.path);
    const { type } = file.status ?? {};
    const wouldHide = rule && !rule.onlyIf && (type === undefined || (type === "directory" && !rule.filesOnly));
    const hidden = cell.survey.hidden.of(file) ?? (wouldHide ? rule : undefined);
    if (hidden && named.effect === "allow") {
      const hiding = { ...decision, rule: hidden.rule, beaten: [named.rule] };
      const lending = cell.survey.loans.decide(file.path, file.status);
      const how = lending?.effect === "allow" ? "lends it to commands" : "keeps it from being lent";
      return { ...explanation(subject, hiding, ...(lending ? [`${lending.rule.name} ${how}`] : [])), decision: "hide" };
    }
    // The policy's own answer names the rule behind a closed folder, and what that rule beat.
    if (decision.effect === "deny") return explanation(subject, named.effect === "deny" ? named : decision);
    const why = cell.survey.hidden.tracked.has(file.path) ? "git tracks this content" : "it holds no secret";
    return explanation(
      subject,
      decision,
      ...(rule && type === "file" ? [`${rule.rule.name} does not hide it: ${why}`] : []),
    );
  }

  #command(written: string | readonly string[], cwd: RawPath): Explanation {
    const cell = this.#cell;
    const { searchPath } = cell.run;
    const words = typeof written !== "string" ? written : wordsOf(written);
    const argv = words.map((word) => rawPath(word));
    const again = (): HeldRequest => resolveRequest(cell.view, cell.policy, searchPath, { argv, cwd, searchPath });
    using command = unless(["ENOENT"], again);
    if (!command) return this.#absentCommand(words, cwd);
    const steps = command.steps.map(({ file, argv: [name = ""], facts }) => {
      return `${pathText(file?.path ?? (name as RawPath))} has the effects: ${facts.effects.join(", ")}`;
    });
    if (!onlyReads(command)) steps.push("its writes and requests are decided when it makes them");
    const reviewed = { ...command, again };
    return explanation(describeCommand(cell, reviewed), decideCommand(cell, reviewed), ...steps);
  }

  /** So that an example holds on a machine that lacks the program. */
  #absentCommand([name = "", ...args]: readonly string[], cwd: RawPath): Explanation {
    const { words, options, placed } = parseArguments(args, undefined);
    const identity = name.includes("/")
      ? {
          path: pathText(truePath(absoluteFrom(cwd, rawPath(name))).path),
          names: name.split("/").slice(-1),
          installedAs: [],
        }
      : { names: [name], installedAs: [name] };
    const facts = {
      ...identity,
      words,
      options: [...options],
      parsed: placed,
      effects: ["unknown"],
      indirect: false,
    } as const;
    const subject = { kind: "program", verb: "run", object: [name, ...args].join(" ") } as const;
    const note = `no cell would find ${name} here; this is the decision on its name`;
    return explanation(subject, this.#cell.policy.programs.decide(facts), note);
  }

  #endpoint(written: string): Explanation {
    const cell = this.#agent;
    const request = parseRequest(written);
    const { method = "", path = "/" } = request;
    const facts = { ...request, publishes: publishes(method, path, {}) };
    const named = decideName(cell, { facts, writes: !["GET", "HEAD", "OPTIONS"].includes(method) });
    const way = knownWay(cell, facts.host);
    const decision = strictest(named, way && decideWay(cell, facts, way));
    const secrets = cell.policy.secrets.filter((secret) => secret.isFor(facts));
    const notes = [
      ...(way ? [] : ["the name was not looked up; an address that is not public would be refused"]),
      ...secrets.map(({ name }) => `the secret ${name} is for this host`),
    ];
    return explanation(describeEndpoint(facts, way), decision, ...(decision.effect === "deny" ? [] : notes));
  }

  [Symbol.dispose](): void {
    this.#owner[Symbol.dispose]();
  }
}

/** A string with any shell syntax is run by a shell, as the `run` tool does with it. */
function wordsOf(text: string): string[] {
  if (text.trim() === "") throw new CellwardError("invalid", "the command is empty");
  return /[|;&<>$`"'()*\\\n]/.test(text) ? ["sh", "-c", text] : text.trim().split(/\s+/);
}

const MEANINGS = {
  allow: "allow",
  ask: "ask (a person has to approve it)",
  deny: "deny",
  hide: "hide (a cell sees a decoy)",
} as const;

export function describeExplanation(
  { subject, decision, rule, beaten, notes }: Explanation,
  site?: RemedySite,
): string[] {
  const remedy = decision === "allow" ? undefined : (rule.remedy ?? remedyToChange(rule));
  const remedies = remedy === undefined ? [] : site ? describeRemedy(remedy, site, { subject, rule }) : [remedy];
  const rows = [
    ["request", `${subject.verb} ${subject.object}`],
    ...(subject.reachedAs === undefined ? [] : [["through", subject.reachedAs]]),
    ["decision", MEANINGS[decision]],
    ["rule", describeRule(rule)],
    ...beaten.map((loser) => ["it beat", describeRule(loser)]),
    ...remedies.map((line, index) => [index === 0 ? "remedy" : "", line]),
    ...notes.map((note) => ["note", note]),
  ];
  return rows.map(([label = "", text = ""]) => `${label.padEnd(10)}${visible(text)}`);
}
