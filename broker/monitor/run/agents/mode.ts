import type { AgentJob } from "../../../protocol/control/jobs.js";
import type { Run } from "../../context.js";

export function isSealed(run: Run, job: AgentJob): boolean {
  return !(job.ownTools ?? run.policy.agents[job.name]?.definesOwnTools);
}
