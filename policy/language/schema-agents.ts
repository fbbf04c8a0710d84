// The part of the language that defines an agent.
import * as z from "zod";
import { model } from "./schema-model.js";
import * as is from "./values.js";

const { table } = is;
const words = z.array(is.text);

const inHome = is.matching("path in the home", /^~(\/(?!\.\.?(\/|$))[^/]+)+$/, "a path in the home, such as ~/.mine");

const optionRule = table({
  when: words.describe("Applies only if the user gave one of these options or settings: `--mode`, `ui.mode=plan`."),
  unless: words.describe("Does not apply if they gave one of these."),
  args: words.describe("Arguments to add."),
  refuse: is.text.describe("The reason why the agent is not started."),
})
  .partial()
  .meta({ title: "option rule" });

const setupPart = table({
  kind: is.oneOf(["files", "instructions", "settings", "unsupported"]).describe("What it is. The default is `files`."),
  like: is.name.describe("Another part, whose kind and lists of keys apply where this one has none."),
  from: words.describe(
    "Paths in `~/`, in `/`, in the project, its start folder (`./`), above it (`.../`), or in an option (`--settings`).",
  ),
  to: is.text.describe("Its place in the cell, if that is another. Settings with the same place are merged."),
  passive: z.boolean().describe("It runs nothing, or is the organisation's. So it comes to a sealed agent too."),
  planted: z.boolean().describe("Its instructions and their imports are real files in its home, and not symlinks."),
  covered: words.describe("A project's file with one of these keys is hidden from the agent; with `*`, any file."),
  defaults: z.string().describe("Settings that all others override."),
  only: words.describe("The keys that come along. The default is all."),
  passive_keys: words.describe(
    "Those that run nothing: all that comes to a sealed agent, or from a file cells can write.",
  ),
  without: words.describe("Keys that stay out."),
  sealed_without: words.describe("Further keys that stay out of a sealed cell."),
  unenforced: words.describe(
    "Rules that are named since they do not hold. `${server}` is each hosted server; `!` excepts.",
  ),
  sealed_unenforced: words.describe("Further rules that do not hold in a sealed cell."),
  unnamed: words.describe("Keys that are not named when they stay out, since Cellward takes their place."),
  paths: words.describe("Keys whose values name scripts or instructions, which come along too."),
  rules: words.describe("Keys that hold rules. A value there is no secret for having a name such as `token`."),
  home_rules: words.describe("Lists of rules. One with `(~/` is repeated for the user's real home."),
  relocated: words.describe("Keys in which a path of the user's is replaced by its place in the cell."),
  joined: words.describe("Lists that a later file adds to. It replaces any other."),
  kept: words.describe("Keys that stay as the agent saved them in its home, unless the user sets them."),
}).partial();

const settings = {
  args: words.describe("Arguments before the user's own."),
  env: z.record(is.variable, is.text).describe("Variables of the agent's cell."),
  files: z
    .record(z.string().meta({ title: "PATH" }), z.string())
    .describe("Files to make in the cell, and their text."),
  options: z.array(optionRule).describe("Arguments and refusals that depend on the user's options and settings."),
};
const mode = table({ wrapper: words.describe("A command that starts the agent."), ...settings }).partial();

export const agentDefinition = table({
  command: words.min(1).describe("The program, looked up on `PATH`, and its first arguments."),
  runtime: z.array(is.place).describe("Further files and folders that the program is made of."),
  companions: z.array(is.text).describe("The same where they exist, from the program's folder or from `~/`."),
  ...settings,
  sealed: mode.describe("Added in a sealed cell."),
  own_tools: mode
    .extend({
      shared: z
        .array(inHome)
        .describe("Folders in its home that its commands use too. They last for one run.")
        .optional(),
    })
    .describe("Added with `--own-tools`."),
  servers: table(settings).partial().describe("Added to `own_tools` if the policy hosts MCP servers."),
  moved: z.record(inHome, is.text).describe("Where a variable moves a path of the user's: `${MY_HOME}/settings`."),
  setup: z.record(is.name, setupPart).describe("The parts of the [set-up](agent-setup.md) that come along."),
  sessions: z.array(inHome).describe("Its transcripts, with `*` in any name. They are copied between its two modes."),
  session_store: z.array(inHome).describe("Its database of sessions, if it has no transcripts. It stays in its mode."),
  resume: words.describe("The arguments that open its latest session, for the hint at its exit."),
  model: model.describe("The agent's way to its model."),
}).partial();
