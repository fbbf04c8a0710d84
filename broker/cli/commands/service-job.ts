import { OWN_FAILURE } from "../../protocol/errors.js";
import path from "node:path";
import { openRelay, withRelay } from "../../terminal/relay.js";
import { currentUmask } from "../../../native/binding/credentials.js";
import { runInMonitor } from "../../terminal/follow-run.js";
import { command } from "../command.js";

export default command({
  summary: "Run the headless agent job that a file describes, as cellward-job@.service does",
  usage: "FILE",
  example: "cellward service job ~/.config/cellward/jobs/nightly.toml",
  operands: [1, 1],
  options: {},
  failureCode: OWN_FAILURE,
  async run({ operands: [file = ""] }) {
    const [{ readJobFile }, { openNotifier }, { prepareControlGroups }, { startSingleMonitor }] = await Promise.all([
      import("../../daemon/job-file.js"),
      import("../../daemon/systemd.js"),
      import("../../../cell-launcher/spawn/cgroups.js"),
      import("../../protocol/control/start-monitor.js"),
    ]);
    const request = readJobFile(path.resolve(file), process.env, currentUmask());
    const { offerAtStart } = await import("../mcp-offer/offer.js");
    if (request.job.kind === "agent") await offerAtStart({ ...request, ask: "deny" }, request.job.name);
    using systemd = openNotifier(process.env);
    // A large copy could outlast the time that systemd allows for a start.
    if (request.throwaway) systemd.send("READY=1", "STATUS=copying the template");
    prepareControlGroups();
    // Never one of the daemon's monitors: the job's limits, credentials and output are those of its own unit.
    const monitor = await startSingleMonitor(request);
    using link = monitor.link;
    function onOpened(id: string): void {
      process.once("SIGTERM", () => monitor.child.kill("SIGTERM"));
      systemd.send("READY=1", `STATUS=run ${id}`);
    }
    // Without `outputSources` the run cannot be detached, which would end the unit.
    const attached = { ...openRelay(), outputSources: undefined };
    return await withRelay(attached, async (relay) => (await runInMonitor(link, request, relay, onOpened)).code);
  },
});
