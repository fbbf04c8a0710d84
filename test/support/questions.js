import { until } from "./world.js";

/** Runs a script in a work cell and gives each question the same answer. The result also has the `questions`. */
export async function answering(world, script, answer = "approve", options = []) {
  const { child, output, done } = world.startCellward(["run", "--ask", "wait", "--", "bash", "-ec", script]);
  const announced = () => output.stderr.match(/approvals approve \w+/g)?.length ?? 0;
  const questions = [];
  for (;;) {
    await until(() => child.exitCode !== null || announced() > questions.length, "a question, or the end of the run");
    if (child.exitCode !== null) return { ...(await done), questions };
    questions.push(await world.pendingApproval());
    await world.cellward(["approvals", answer, questions.at(-1).id, ...options]);
  }
}

/** Approves each question that a started run announces. */
export function approveAll(world, { child, output }) {
  const answered = new Set();
  child.stderr.on("data", () => {
    const ids = Array.from(output.stderr.matchAll(/approvals approve (\w+)/g), ([, id]) => id);
    for (const id of ids.filter((one) => !answered.has(one))) {
      answered.add(id);
      void world.cellward(["approvals", "approve", id]);
    }
  });
}
