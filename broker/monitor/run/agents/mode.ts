import type { AgentJob } from "../../../protocol/control/jobs.js";
import type { Run } from "../../context.js";

export function isSealed(_run: Run, job: AgentJob): boolean {
  return !job.ownTools;
}
