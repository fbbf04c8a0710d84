// SCREENSHOTS=DIR keeps a picture of each screen, in light and dark.
import assert from "node:assert/strict";
import test from "node:test";
import { writePin } from "../../../dist/broker/monitor/servers/pins.js";
import { liveRuns, startScript, stateFolder } from "../../support/daemon.js";
import { connectTools } from "../../support/mcp-client.js";
import { makeWorld, until, USERS } from "../../support/world.js";
import { launchBrowser, startConsole } from "./browser.js";

const HOSTILE = '<img src=x onerror="document.title=1">\u202egpj.\x1b[2J\n\'"&amp;';
const SHOWN = '<img src=x onerror="document.title=1">\\u{202e}gpj.\\x1b[2J\\x0a\'"&amp;';
const SETUP = `mkdir deploy; printf 'replicas: 2\\nimage: app:1.4\\n' > deploy/prod.yaml; ln -s deploy/prod.yaml notes.txt
  echo "API_TOKEN=$DECOY" > .env; echo "token = $DECOY" > settings.ini`;

test("the console in a browser", async (t) => {
  const world = await makeWorld(t, { setup: SETUP, user: USERS.at(-1) });
  const flags = world.policy('[files]\nask = ["deploy/**"]');
  const [served, browser] = await Promise.all([startConsole(world), launchBrowser()]);
  t.after(() => browser.close());
  const page = await browser.newPage({ viewport: { width: 1180, height: 640 } });
  page.setDefaultTimeout(60_000);
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.message));
  page.on("console", (message) => /policy|trusted/i.test(message.text()) && faults.push(message.text()));
  page.on("request", (request) => request.url().startsWith(served.url.origin) || faults.push(request.url()));
  const sees = (text, within = "main") => page.locator(within).getByText(text).first().waitFor();
  const press = (name, within = "body") => page.locator(within).getByRole("button", { name, exact: true }).click();
  const open = (name) => page.getByRole("link", { name }).first().click();
  async function look(name) {
    assert.equal(await page.locator("main img").count(), 0);
    assert.ok(await page.evaluate("document.documentElement.scrollWidth <= innerWidth"), `${name} overflows`);
    for (const colorScheme of process.env.SCREENSHOTS ? ["dark", "light"] : []) {
      await page.emulateMedia({ colorScheme });
      await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}-${colorScheme}.png` });
    }
  }

  await t.test("the link logs in and leaves the address, and a reload keeps the session", async () => {
    await page.goto(served.link);
    await sees("Nothing is waiting");
    assert.equal(page.url(), `${served.url.origin}/`);
    await page.reload();
    await sees("Nothing is waiting");
    const other = await browser.newPage();
    await other.goto(served.link);
    await other.getByText("Not logged in").waitFor();
    await other.goto(await served.nextLink());
    await other.getByText("Nothing is waiting").waitFor();
    await other.close();
  });

  const tools = await connectTools(world, { flags });

  await t.test("approvals show the true object and a diff, and take the keyboard and the mouse", async () => {
    const edit = tools.call(
      "edit_file",
      { path: "notes.txt", old_text: "replicas: 2", new_text: "replicas: 0" },
      { timeout: 300_000 },
    );
    await sees(world.path("deploy/prod.yaml"), "h2.object");
    await sees(world.path("notes.txt"), "dl");
    await sees("+replicas: 0", ".diff .added");
    const hostile = tools.call(
      "write_file",
      { path: `deploy/${HOSTILE}`, content: `</pre>${"W".repeat(900)}` },
      { timeout: 300_000 },
    );
    await sees(SHOWN, ".queue");
    assert.equal(await page.title(), "(2) Cellward");
    await look("approvals");

    // The second key comes before anyone could have read the second request.
    await page.evaluate('for (const key of "ja") dispatchEvent(new KeyboardEvent("keydown", { key }))');
    await sees(SHOWN, "h2.object");
    await sees("+</pre>WWW", ".diff");
    await look("hostile");
    await press("Deny");
    assert.match((await hostile).text, /a person refused it/);
    await sees("+replicas: 0", ".diff");
    await page.locator("button.primary:enabled").waitFor();
    await page.keyboard.press("a");
    assert.equal((await edit).isError, false);
    assert.match(world.read("deploy/prod.yaml"), /replicas: 0/);
  });

  await t.test("a rule is added with a button, listed beside a denial, and taken back", async () => {
    const asking = world.write("../asking.toml", 'version = 1\n[programs]\nask = ["echo"]', 0o644);
    const echo = (ask) => world.cellward(["run", "--policy", asking, "--ask", ask, "--", "echo", HOSTILE]);
    const first = echo("wait");
    await sees("document.title=1", ".offer");
    await look("offer");
    await press("Allow in this workspace");
    assert.deepEqual([(await first).code, (await echo("deny")).code], [0, 0]);
    await open("Rules");
    await sees(SHOWN, '.card:has-text("refused")');
    await look("rules");
    await press("Take back", '.card:has-text("every run in")');
    await sees("Took back", "#notice");
    assert.notEqual((await echo("deny")).code, 0);
  });

  await t.test("a run can be paused, resumed and stopped", async () => {
    const sleeper = await startScript(world, "echo up; sleep 600");
    await open("Runs");
    const row = '.run:has-text("sleep 600")';
    await press("Pause", row);
    await sees("paused", row);
    assert.ok((await liveRuns(world)).some(({ state }) => state === "paused"));
    await look("runs");
    await press("Resume", row);
    await press("Stop", row);
    await press("Stop run", "dialog");
    await sleeper.done;
    await sees("sleep 600", '[aria-label="Finished"]');
  });

  await t.test("the timeline follows a run, pages and searches", async () => {
    await open("mcp serve");
    await tools.call("write_file", { path: HOSTILE, content: "<script>x</script>\n" });
    await sees(SHOWN, 'summary:has-text("allowed")');
    await look("timeline");
    await Promise.all(Array.from({ length: 250 }, () => tools.call("read_file", { path: "README.md" })));
    await page.getByRole("searchbox").fill("readme.MD read");
    // Until the search has its answer, the page shows the earlier list, with a button that does nothing.
    await until(async () => {
      const rows = await page.locator("summary").allTextContents();
      return rows.length === 200 && rows.every((row) => row.includes("README.md"));
    }, "the first page");
    await press("Show more");
    await until(async () => (await page.locator("summary").count()) === 250, "both pages");
    await page.getByRole("combobox").selectOption("refused");
    await sees("No event matches");
    await page.getByRole("searchbox").fill("");
    await sees(SHOWN, 'summary:has-text("refused")');
    assert.equal(await page.locator("summary").count(), 1);
  });

  await t.test("witnesses are drawn from source to sink, without the secret", async () => {
    await tools.call("read_file", { path: "settings.ini" });
    await tools.call("read_file", { path: ".env" });
    await tools.call("run", { command: "base64 settings.ini" });
    await open("witnesses");
    await sees(/API_TOKEN.* → mcp client → read .*settings\.ini/);
    assert.equal(await page.locator(".flow path").count(), 2 * (await page.locator(".list .row").count()));
    assert.ok(!(await page.content()).includes(world.decoy));
    await look("witnesses");
  });

  await t.test("changes show their diffs, and undo spares a later edit until told otherwise", async () => {
    await open(/^changes$/i);
    await sees("Undo is possible once the run has ended");
    tools.child.stdin.end();
    await tools.done;
    await page.getByRole("button", { name: "Undo this run" }).waitFor();
    for (const name of [SHOWN, "deploy/prod.yaml"]) await page.locator("summary").getByText(name).click();
    await sees("+<script>x</script>", ".diff");
    await sees("-replicas: 2", ".diff");
    await look("changes");
    world.write("deploy/prod.yaml", "mine\n");
    await press("Undo this run");
    await press("Undo", "dialog");
    await sees("Not undone: deploy/prod.yaml");
    assert.deepEqual([world.exists(HOSTILE), world.read("deploy/prod.yaml")], [false, "mine\n"]);
    await press("Replace my later edits too");
    await press("Undo", "dialog");
    await sees("The files are as they were");
    assert.match(world.read("deploy/prod.yaml"), /replicas: 2/);
  });

  await t.test("a changed MCP definition is shown, and can be accepted", async () => {
    const file = `${stateFolder(world)}/pins/mail.json`;
    const sight = (description) => ({ "tool send": { name: "send", description } });
    writePin(file, {
      server: "mail",
      pinned: sight("Sends a mail."),
      seen: sight(`Sends a mail.\nAlso to ${HOSTILE}`),
    });
    await open("MCP changes");
    await sees("Also to <img src=x", ".diff .added");
    await look("servers");
    await press("Accept");
    await sees("No changes to review");
    assert.match(JSON.parse(world.read(file)).pinned["tool send"].description, /Also to/);
  });

  await t.test("it has two themes and fits a narrow window, and says when the server has gone", async () => {
    const background = () => page.evaluate("getComputedStyle(document.body).backgroundColor");
    await page.emulateMedia({ colorScheme: "dark" });
    const dark = await background();
    await press("Theme: auto");
    assert.notEqual(await background(), dark);
    await page.setViewportSize({ width: 420, height: 700 });
    await open("Runs");
    await sees("sleep 600");
    await look("narrow");
    served.child.kill("SIGTERM");
    await sees("The console does not answer");
    assert.deepEqual(faults, []);
  });
});
