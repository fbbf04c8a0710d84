// The part of the language that defines an agent.
import * as z from "zod";
import { model } from "./schema-model.js";
import * as is from "./values.js";

const { table } = is;
const words = z.array(is.text);

const settings = {
  args: words.describe("Arguments before the user's own."),
  env: z.record(is.variable, is.text).describe("Variables of the agent's cell."),
  files: z
    .record(z.string().meta({ title: "PATH" }), z.string())
    .describe("Files to make in the cell, and their text."),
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
        .array(
          is.matching("folder", /^~(\/(?!\.\.?(\/|$))[^/]+)+$/, "a folder in the agent's home, such as ~/.mine/shell"),
        )
        .describe("Folders in its home that its commands use too. They last for one run.")
        .optional(),
    })
    .describe("Added with `--own-tools`."),
  servers: table(settings).partial().describe("Added to `own_tools` if the policy hosts MCP servers."),
  model: model.describe("The agent's way to its model."),
}).partial();
