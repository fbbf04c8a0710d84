import type { ApprovalView, RuleView } from "../views.js";
import { fill, h } from "./dom.js";
import {
  button,
  complain,
  count,
  diff,
  empty,
  facts,
  heading,
  notify,
  type Screen,
  settling,
  span,
  whenChanged,
} from "./parts.js";
import { ask } from "./session.js";

const STEPS: Readonly<Record<string, number>> = { j: 1, k: -1 };

export function approvalsScreen(): Screen {
  const [queue, card, expiry] = [
    h("div", "queue"),
    h("section", { class: "card", "aria-label": "Request" }),
    h("span"),
  ];
  const nothing = empty(
    "Nothing is waiting",
    "A request that needs your approval appears here, with what it would change.",
  );
  const both = h("div", "split", queue, card);
  let waiting: readonly ApprovalView[] = [];
  let chosen: ApprovalView | undefined;
  /** Of the request on display, once all of it is there. */
  let answers: Readonly<Record<string, HTMLButtonElement>> = {};

  const drawQueue = whenChanged(([all, current]: [readonly ApprovalView[], string | undefined]) => {
    const items = all.map((one) => {
      const item = button("", "item", () => choose(one));
      item.setAttribute("aria-current", String(one.id === current));
      const name = one.object.startsWith(`${one.workspace}/`) ? one.object.slice(one.workspace.length + 1) : one.object;
      return fill(item, [h("span", "name", `${one.verb} ${name}`), h("span", "quiet", one.cell)]);
    });
    fill(queue, [...items, h("p", "quiet keys", h("kbd", {}, "j"), h("kbd", {}, "k"), " next and previous")]);
  });

  async function show(one: ApprovalView): Promise<void> {
    const lines = await ask<string[]>("approval", { id: one.id });
    if (chosen?.id !== one.id) return;
    const answer = (approve: boolean | RuleView["scope"]) => async () => {
      await ask("answer", { id: one.id, approve });
      notify(`${approve ? "Approved" : "Denied"}: ${one.verb} ${one.object}`);
    };
    answers = {
      d: settling(button("Deny", "", answer(false), "d")),
      a: settling(button("Approve once", "primary", answer(true), "a")),
    };
    // These have no key: a rule outlasts the request, so it takes a click.
    const withRule = [
      button("Allow for this run", "", answer("run")),
      button("Allow in this workspace", "", answer("workspace")),
    ];
    fill(card, [
      h("p", "quiet", `${one.cell} asks to ${one.verb}`),
      h("h2", "object", one.object),
      facts({
        "Reached as": one.reachedAs && h("code", "caution", one.reachedAs),
        Rule: one.rule,
        Run: h("span", {}, h("a", { href: `#/runs/${one.run}` }, one.run), ` in ${one.workspace}`),
      }),
      lines.length > 0 && diff(lines),
      h(
        "div",
        "actions",
        h("span", "quiet", lines.length > 0 && `${count(lines.length, "line")} above. `, expiry),
        answers.d,
        answers.a,
      ),
      one.covers.length > 0 &&
        h(
          "div",
          "offer",
          h("p", "quiet", "Or approve it and add a rule, which would allow without asking:"),
          ...one.covers.map((label) => h("p", {}, h("code", {}, label))),
          h("div", "actions", ...withRule.map(settling)),
        ),
    ]);
  }

  function choose(one: ApprovalView | undefined): void {
    if (one?.id !== chosen?.id) {
      [chosen, answers] = [one, {}];
      fill(card, []);
      if (one)
        show(one).catch((error: unknown) => {
          chosen = undefined;
          complain(error);
        });
    }
    expiry.textContent = one ? `Expires in ${span(one.expires - Date.now())}.` : "";
    drawQueue([waiting, one?.id]);
  }

  both.hidden = nothing.hidden = true;
  return {
    element: h(
      "div",
      {},
      heading("Approvals", "An approval holds for this one request, and only for what is shown."),
      nothing,
      both,
    ),
    update({ approvals }) {
      waiting = approvals;
      [both.hidden, nothing.hidden] = [waiting.length === 0, waiting.length > 0];
      choose(waiting.find(({ id }) => id === chosen?.id) ?? waiting[0]);
    },
    onKey(key) {
      answers[key]?.click();
      const step = STEPS[key];
      if (step) choose(waiting[waiting.findIndex(({ id }) => id === chosen?.id) + step] ?? chosen);
    },
  };
}
