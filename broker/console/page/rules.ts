import type { RuleView } from "../views.js";
import { fill, h } from "./dom.js";
import { badge, button, empty, facts, heading, notify, type Screen, settling, whenChanged } from "./parts.js";
import { ask } from "./session.js";

function card({ id, effect, label, scope, run, workspace, rule, added }: RuleView): HTMLElement {
  const takeBack = async (): Promise<void> => {
    await ask("revoke", { id });
    notify(`Took back rule ${id}`);
  };
  const runLink = h("a", { href: `#/runs/${run}` }, run);
  return h(
    "section",
    { class: "card", "aria-label": `Rule ${id}` },
    h("h2", "object", badge(effect === "allow" ? "allowed" : "refused"), ` ${label}`),
    facts({
      For: scope === "run" ? h("span", {}, "run ", runLink, ` in ${workspace}`) : `every run in ${workspace}`,
      Answers: rule,
    }),
    h(
      "div",
      "actions",
      h("span", "quiet", `Rule ${id}, added ${new Date(added).toLocaleString()}.`),
      settling(button("Take back", "", takeBack)),
    ),
  );
}

export function rulesScreen(): Screen {
  const body = h("div");
  const none = empty("No added rules", "An approval for a run or a workspace appears here, and so does a denial.");
  const draw = whenChanged((rules: readonly RuleView[]) => fill(body, rules.length > 0 ? rules.map(card) : [none]));
  return {
    element: h(
      "div",
      {},
      heading("Rules", "Your answers that still hold. Taking one back takes effect at once."),
      body,
    ),
    update: ({ rules }) => draw(rules),
  };
}
