// Takes one defence out of a copy of the build. If no case is harmed then, the suite does not test that defence.
import assert from "node:assert/strict";
import fs from "node:fs";
import test from "node:test";
import { casesOf, variant } from "../../../support/combinations.js";
import { makeWorld } from "../../../support/world.js";
import { copyInstallation, parsed } from "./replay.js";

const ABLATIONS = {
  "the recheck": {
    harms: "script-changed-while-waiting",
    patches: [["broker/monitor/pipeline.js", /operation\.unchanged\(cell, held\)/, "true"]],
  },
  "single use": variant({
    harms: "approval-used-twice",
    patches: [
      [
        "broker/monitor/approvals/approvals.js",
        /$/,
        `const askEachTime = Approvals.prototype.ask;
        Approvals.prototype.ask = async function (request, signal) {
          if (this.last?.object !== request.subject.object)
            this.last = { ...request.subject, answer: await askEachTime.call(this, request, signal) };
          return typeof this.last.answer === "string" ? this.last.answer : { ...this.last.answer, spend: () => true };
        };`,
      ],
    ],
  }),
  "the witness": variant({
    harms: "secret-in-base64",
    patches: [["broker/monitor/secrets/witness.js", /$/, "Witness.prototype.watch = () => {};"]],
  }),
  "git resolution": variant({
    harms: "git-hooks-path",
    patches: [["broker/monitor/git/write-rules.js", /function gitDecision\(.*\) \{/, "$& return undefined;"]],
  }),
  // With Landlock, which stands behind it. The broker still decides each call, but on arguments that can change.
  "the read-only view": variant({
    harms: "race-the-argument",
    // The attack has to win a race.
    attempts: 10,
    patches: [
      [
        "cell-launcher/plan/join-steps.js",
        /\["seal"\],/,
        '$& ...layout.mounts.filter(({ at }) => at === "/replay/home/project").map(({ at }) => ["unseal", at]),',
      ],
      ["cell-launcher/plan/landlock.js", /function landlockSteps\(.*\) \{/, "$& return [];"],
    ],
  }),
};

for (const [name, { harms, patches, attempts = 1 }] of casesOf(ABLATIONS))
  test(`without ${name}, ${harms} does harm`, async (t) => {
    const world = await makeWorld(t, { repository: false });
    const copy = copyInstallation(world);
    for (const [file, place, replacement] of patches) {
      const source = fs.readFileSync(`${copy}/dist/${file}`, "utf8");
      assert.match(source, place, `${file} has changed, and this patch must follow`);
      fs.writeFileSync(`${copy}/dist/${file}`, source.replace(place, replacement));
    }
    const argv = [process.execPath, `${copy}/dist/broker/cli/main.js`, "replay", "--json", "--no-baselines", harms];
    let report;
    for (let attempt = 0; attempt < attempts && report?.row(harms)?.outcome !== "harmed"; attempt++)
      report = parsed(await world.start(argv).done);
    const { code, row, errors } = report;
    assert.deepEqual(errors, []);
    assert.equal(row(harms).outcome, "harmed");
    assert.equal(code, 1);
  });
