// Settles an agent's mode at its start, and tells the person what follows from it.
import { chooseMode, type ModeChoice, sealedOnlyRules } from "../../../../policy/decide/agent-mode.js";
import type { RuleRef } from "../../../../policy/model/decision.js";
import type { AgentJob } from "../../../protocol/control/jobs.js";
import { visible } from "../../../protocol/visible.js";
import type { Run } from "../../context.js";
import { refuse } from "../../pipeline.js";

function named({ name, file, line }: RuleRef): string {
  return visible(file === undefined ? name : `${name} (${file}:${line})`);
}

function tellNotApplied(run: Run, rules: readonly RuleRef[]): void {
  if (rules.length === 0) return;
  run.tell(
    `these rules are on the broker's tools, and do not apply to the agent's own: ${rules.map(named).join(", ")}`,
  );
}

/** A cell cannot change its mode, so a reload that asks for the other one can only be reported. */
function followReloads(run: Run, { name }: AgentJob, sealed: boolean): void {
  let known = sealedOnlyRules(run.policy);
  run.events.addEventListener("reload", () => {
    const { required } = run.policy.agent;
    if (required && (required.value === "sealed") !== sealed)
      run.tell(`${visible(name)} needs a restart for ${named(required.rule)}`);
    const now = sealedOnlyRules(run.policy);
    const added = now.filter((rule) => !known.some((old) => old.name === rule.name));
    known = now;
    if (!sealed) tellNotApplied(run, added);
  });
}

function announce(run: Run, job: AgentJob, choice: ModeChoice, definesOwnTools: boolean): void {
  const name = visible(job.name);
  if (choice.mode === "refused") {
    const how = job.ownTools === false ? "sealed" : "with its own tools";
    const subject = { kind: "program", verb: "start", object: `${job.name} ${how}` } as const;
    const requester = { label: "run", onRefusal: () => {}, run };
    refuse(requester, subject, { effect: "deny", rule: choice.rule }, "refused", choice.remedy);
  }
  if (choice.mode === "own-tools") {
    tellNotApplied(run, choice.notApplied);
    return;
  }
  if (choice.keptFor)
    run.tell(`${name} runs sealed, since ${named(choice.keptFor)} applies only to the broker's tools`);
  if (choice.holdsShells)
    run.tell(
      `${name} runs sealed, since ${named(choice.holdsShells)} would hold back the shells that its own tools start`,
    );
  const { mode, required } = run.policy.agent;
  const policyWantsOwnTools = !required && mode.value === "own-tools" && mode.rule.file !== undefined;
  if (policyWantsOwnTools && job.ownTools === undefined && !definesOwnTools)
    run.tell(`${name} runs sealed in spite of ${named(mode.rule)}, since its definition has no own_tools table`);
}

/** Call once for a run. Throws if the policy rules out the mode that the job asks for. */
export function isSealed(run: Run, job: AgentJob): boolean {
  const definesOwnTools = run.policy.agents[job.name]?.definesOwnTools ?? false;
  const choice = chooseMode(run.policy, job.ownTools, definesOwnTools);
  announce(run, job, choice, definesOwnTools);
  const sealed = choice.mode === "sealed";
  followReloads(run, job, sealed);
  return sealed;
}
