import { OWN_FAILURE } from "../../protocol/errors.js";
import { command } from "../command.js";
import { WORK_OPTIONS, runInForeground } from "../foreground.js";

export default command({
  summary: "Run a coding agent in a cell: claude, codex, gemini, opencode or one of your own",
  usage: "NAME [-- ARGS...]",
  example: 'cellward agent claude -- -p "fix the failing test"',
  options: {
    "own-tools": { type: "boolean", help: "let it keep its own tools (the default, unless the policy chooses)" },
    sealed: { type: "boolean", help: "give it the broker's tools, and no view of the workspace" },
    "model-url": { type: "string", value: "URL", help: "reach the model here, such as through a gateway" },
    login: { type: "boolean", help: "use the subscription login and no API key, and allow signing in" },
    ...WORK_OPTIONS,
  },
  operands: [1, 1],
  takesRest: true,
  failureCode: OWN_FAILURE,
  run({ options, operands: [name = ""], rest: args }) {
    const { sealed, "model-url": modelUrl, login = false } = options;
    if (sealed && options["own-tools"]) throw new Error("choose one of --sealed and --own-tools");
    const ownTools = sealed ? false : options["own-tools"];
    return runInForeground(options, { kind: "agent", name, args, ownTools, modelUrl, login });
  },
});
