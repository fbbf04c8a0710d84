// Logs in, picks the screen from the address, and keeps it current.
import type { Overview } from "../views.js";
import { approvalsScreen } from "./approvals.js";
import { fill, find } from "./dom.js";
import { complain, empty, type Screen } from "./parts.js";
import { rulesScreen } from "./rules.js";
import { runScreen } from "./run.js";
import { isLive, runsScreen } from "./runs.js";
import { serversScreen } from "./servers.js";
import { ask, LoggedOut, logInFromLink } from "./session.js";

const POLL_MS = 1000;
const THEMES = ["auto", "light", "dark"];

let overview: Overview | undefined;
let screen: Screen | undefined;

function show(): void {
  const [, section = "approvals", id, tab] = location.hash.split("/");
  if (section === "runs") screen = id ? runScreen(id, tab) : runsScreen();
  else if (section === "rules") screen = rulesScreen();
  else screen = section === "servers" ? serversScreen() : approvalsScreen();
  for (const link of find("aside nav").children) link.setAttribute("aria-current", String(link.id === section));
  fill(find("main"), [screen.element]);
  if (overview) screen.update?.(overview);
}

async function refresh(): Promise<void> {
  const connection = find("#connection");
  try {
    overview = await ask<Overview>("overview");
    const { approvals, rules, runs, pins } = overview;
    const counts = {
      approvals: approvals.length,
      rules: rules.length,
      runs: runs.filter(isLive).length,
      servers: pins.length,
    };
    for (const [section, count] of Object.entries(counts)) find(`#${section} .count`).textContent = `${count || ""}`;
    document.title = approvals.length > 0 ? `(${approvals.length}) Cellward` : "Cellward";
    Object.assign(connection, { textContent: "Connected", className: "good" });
    if (screen) screen.update?.(overview);
    else show();
  } catch (error) {
    // What is on display may no longer be true.
    [screen, overview] = [undefined, undefined];
    Object.assign(connection, { textContent: "Not connected", className: "bad" });
    const message =
      error instanceof LoggedOut
        ? empty("Not logged in", "A link works once. Press Enter where `cellward console` runs to get another.")
        : empty(
            "The console does not answer",
            error instanceof TypeError ? "Start it again with `cellward console`." : String(error),
          );
    fill(find("main"), [message]);
  }
}

function setTheme(theme: string): void {
  document.documentElement.dataset.theme = theme;
  find("#theme").textContent = `Theme: ${theme}`;
  localStorage.setItem("theme", theme);
}

setTheme(THEMES.find((theme) => theme === localStorage.getItem("theme")) ?? "auto");
find("#theme").addEventListener("click", () =>
  setTheme(THEMES[THEMES.indexOf(document.documentElement.dataset.theme ?? "") + 1] ?? "auto"),
);
addEventListener(
  "hashchange",
  () =>
    void logInFromLink()
      .catch(complain)
      .then(() => overview && show()),
);
addEventListener("keydown", ({ key, repeat, ctrlKey, metaKey, altKey, target }) => {
  const isTyping = target instanceof Element && target.closest("input, select, dialog");
  if (!repeat && !ctrlKey && !metaKey && !altKey && !isTyping) screen?.onKey?.(key);
});

await logInFromLink().catch(complain);
for (;;) {
  await refresh();
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
