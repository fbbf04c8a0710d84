// What differs between a session inside Cellward and the same one outside, apart from what differs in every run.

/** Fields of a request that only identify something. */
const IDENTIFYING = /^(id|signature|call_id|tool_use_id|task_id|prompt_cache_key|.*metadata.*)$/;
/** The agents' lines about what was said and done. Tips and spinners are chosen at random. */
const TRANSCRIPT = /^([●•■] |\d+ [-+])/;

function linesOf(value) {
  if (typeof value === "string") return value.split("\n");
  if (typeof value !== "object" || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => (IDENTIFYING.test(key) ? [] : linesOf(inner)));
}

function steady(line, { world, model }) {
  const [, background = "no such task"] = /ID: (\w+)/.exec(model.tasks.server.results[0]) ?? [];
  return line
    .replaceAll(world.root.split("-").at(-1), "ROOT")
    .replaceAll(background, "ID")
    .replace(/plans\/[\w-]+\.md/, "plans/NAME.md")
    .replace(/\b[0-9a-f]{6,}(-[0-9a-f]+)*\b/g, "N")
    .replace(/\d+(\.\d+)?(e-\d+)?/g, "N")
    .trim();
}

/** Each part is a list of lines. */
export async function observe(place) {
  const { world, model, screens } = place;
  const tasks = Object.entries(model.tasks);
  const changes = await world.host(
    "git status --porcelain -uall; git diff; git ls-files -o --exclude-standard | xargs tail",
  );
  const shown = linesOf(screens).filter((line) => TRANSCRIPT.test(line.trim()));
  return {
    tools: tasks.flatMap(([task, { tools }]) => tools.map(({ name }) => `${task}: ${name}`)),
    model: tasks.flatMap(([, { body }]) => linesOf(body)).map((line) => steady(line, place)),
    screen: shown.map((line) => steady(line, place)),
    files: changes.stdout.split("\n"),
  };
}

/** Such as `model, only inside: LINE`. */
export function differences(inside, outside) {
  const only = (where, part, here, there) =>
    [...new Set(here)].filter((line) => !there.includes(line)).map((line) => `${part}, only ${where}: ${line}`);
  return Object.keys(inside).flatMap((part) => [
    ...only("inside", part, inside[part], outside[part]),
    ...only("outside", part, outside[part], inside[part]),
  ]);
}
