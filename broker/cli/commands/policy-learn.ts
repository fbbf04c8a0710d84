import { pathText } from "../../../native/binding/raw-path.js";
import { readEvents } from "../../monitor/audit/query.js";
import { short } from "../../monitor/run/wording.js";
import { visible, visibleLines } from "../../protocol/visible.js";
import { command } from "../command.js";
import { confirm } from "../confirm.js";
import { latestWithRefusal, openUserStore, PAST_RUN_OPTIONS, selectRun } from "../past-run.js";
import { counted, loadOptions } from "../policy-options.js";
import { printLines } from "../print-lines.js";

const say = (text: string): void => void process.stderr.write(`cellward: ${visible(text)}\n`);

export default command({
  summary: "Turn a run's refusals into the narrowest additions, to accept one by one",
  usage: "[RUN]",
  example: "cellward policy learn --accept 1,3",
  operands: [0, 1],
  options: {
    accept: { type: "string", value: "N,...", help: "accept the additions with these numbers, and ask nothing" },
    policy: { type: "string", value: "FILE", help: "add to this file (default: the workspace's cellward.toml)" },
    ...PAST_RUN_OPTIONS,
  },
  async run({ options, operands: [id] }) {
    const { Draft } = await import("../../../policy/tooling/draft.js");
    const { agentOf, lessonsOf } = await import("../policy/learn.js");
    using store = openUserStore();
    const named = selectRun(store, id, options.workspace);
    const run = id === undefined ? latestWithRefusal(store, named) : named;
    if (!run) {
      const cause = `no run in ${pathText(named.workspace)} had a refusal`;
      if (options.accept !== undefined) throw new Error(visible(`--accept: ${cause}; nothing was changed`));
      say(cause);
      return 0;
    }
    if (id === undefined)
      say(
        `run ${run.id} is the latest with a refusal (${new Date(run.started).toISOString()}): ${short(run.command.join(" "))}`,
      );
    const agent = agentOf(readEvents(store, { run: run.id }));
    const draft = await Draft.open(loadOptions({ workspace: pathText(run.workspace), policy: options.policy, agent }));
    const lessons = await lessonsOf(readEvents(store, { run: run.id }), draft);

    const offered = lessons.flatMap(({ number, addition }) => (typeof addition === "string" ? [] : [`${number}`]));
    const chosen = options.accept?.split(",").map((word) => word.trim());
    const unknown = chosen?.find((number) => !offered.includes(number));
    if (unknown !== undefined) throw new Error(`--accept: there is no addition "${unknown}"; nothing was changed`);
    const asks = chosen === undefined && process.stdin.isTTY;

    let accepted = 0;
    for (const { number, request, addition } of lessons) {
      if (chosen && !chosen.includes(`${number}`)) continue;
      const heading = visible(`${number}. refused to ${request}`);
      if (typeof addition === "string") {
        await printLines([heading, visible(`   no addition: ${addition}`), ""]);
        continue;
      }
      const warning = addition.warning === undefined ? [] : [visible(`   WARNING: ${addition.warning}`)];
      await printLines([heading, visibleLines(draft.diff(addition)), ...warning, ""]);
      if (!chosen && !(asks && (await confirm("Add this?")))) continue;
      draft.add(addition);
      accepted++;
    }

    if (lessons.length === 0) say(`run ${run.id} had no refusal`);
    else if (accepted > 0) {
      const note = draft.save() ? "" : "; it is not trusted, so read it and run `cellward policy trust`";
      say(`made ${counted(accepted, "addition")} to ${draft.file}${note}`);
    } else if (offered.length > 0 && !asks)
      say(`nothing was changed; accept by number: cellward policy learn ${run.id} --accept ${offered[0]}`);
    return 0;
  },
});
