import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import fc from "fast-check";
import { insideClaudeCodesWrapper, simpleCommand } from "../../../dist/policy/programs/simple-command.js";
import { makeWorld } from "../../support/world.js";

const quoted = (text) => `'${text.replaceAll("'", `'"'"'`)}'`;

test("literal words are simple", () => {
  for (const [text, words] of Object.entries({
    "\n npm  test -- -t 'a b' \n": ["npm", "test", "--", "-t", "a b"],
    'git log HEAD~2^ a#b "\\$x \\y" \\; ""': ["git", "log", "HEAD~2^", "a#b", "$x \\y", ";", ""],
    "CI=1 A='x y' make B=2": ["env", "CI=1", "A=x y", "make", "B=2"],
    "git commit -m 'a\n$(b) `c` *'": ["git", "commit", "-m", "a\n$(b) `c` *"],
  }))
    assert.deepEqual(simpleCommand(text), words, text);
});

test("an expansion, a redirection, a substitution or a second command is not", () => {
  const endings = ["$x", '"$x"', "$(b)", '"`b`"', "$'x'", "*", "?", "[a]", "{a,b}", "~", "x=~", "x=a:~", "=b", "#c"];
  const more = [">x", "<x", "2>&1", "<<<x", "<(b)", "; b", "&& b", "| b", "&", "\nb", "'open", '"open', "\\", "\r"];
  for (const text of [
    ...[...endings, ...more].map((ending) => `a ${ending}`),
    ...["", "A=1", "A+=1 a", "'A'=1 a", "A=1 -i a", "(a)", "! a", "time a", "cd a", "eval a", "printf -v x y"],
    "echo 'a\\nb'",
  ])
    assert.equal(simpleCommand(text), undefined, text);
});

test("whatever is taken for simple, bash starts as one program with those words", async (t) => {
  const world = await makeWorld(t, { repository: false, setup: "touch a b ab" });
  const piece = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(..."ab =:-/.,%+@^", " ", " ", "é", "\\", "''", '""') },
    { weight: 2, arbitrary: fc.constantFrom(..."~#'\"\n\t$`*?[]{}()<>|&;!") },
    {
      weight: 2,
      arbitrary: fc.string({ unit: fc.constantFrom(..."a $`\\\n*~!\"'"), maxLength: 4 }).map((s) => `"${s}"`),
    },
    { weight: 1, arbitrary: fc.string({ unit: fc.constantFrom(...'a $`\\\n*~"'), maxLength: 4 }).map(quoted) },
  );
  const part = fc.array(piece, { maxLength: 6 }).map((pieces) => pieces.join(""));
  const text = fc
    .tuple(fc.option(part), part)
    .map(([value, rest]) => `${value === null ? "" : `V=${value} `}show ${rest}`);
  const accepted = fc
    .sample(text, { seed: 5, numRuns: 6000 })
    .map((one) => [
      one,
      simpleCommand(Buffer.from(one).toString("latin1"))?.map((w) => Buffer.from(w, "latin1").toString()),
    ])
    .filter(([, words]) => words?.[words[0] === "env" ? 2 : 0] === "show");
  assert.ok(accepted.length > 1500, `only ${accepted.length} were simple`);

  // A second command or a redirection would show as an error, a missing record or one too many.
  const script = `show() { printf '%s\\0' "\${V-unset}" "$@"; }
    ${accepted.map(([one]) => `eval ${quoted(one)}; printf '\\1'`).join("\n")}`;
  const shown = execFileSync("bash", ["-e", world.write("../script", script)], {
    cwd: world.workspace,
    env: world.env,
  });
  const records = shown.toString().split("\x01");
  for (const [index, [one, words]] of accepted.entries()) {
    const expected =
      words[0] === "env" ? [words[1].slice("V=".length), ...words.slice(3)] : ["unset", ...words.slice(1)];
    assert.deepEqual(records[index].split("\0").slice(0, -1), expected, JSON.stringify(one));
  }
});

test("Claude Code's wrapper gives back any string of its model", () => {
  const wrap = (text, input) => `source x || true && eval ${quoted(text)}${input} && pwd -P >| /tmp/claude-1f-cwd`;
  const text = fc
    .array(fc.constantFrom("a", " ", "'", '"', "\n", "$", " && eval ", " < /dev/null"))
    .map((all) => all.join(""));
  fc.assert(
    fc.property(text, fc.boolean(), (one, hasNoInput) => {
      const found = insideClaudeCodesWrapper(wrap(one, hasNoInput ? " < /dev/null" : ""));
      assert.deepEqual(found, { text: one, exported: [], hasNoInput });
    }),
    { seed: 5 },
  );
  for (const other of ["eval 'a'", "b && eval 'a'", wrap("a", " b"), wrap("a", " < x"), `${wrap("a", "")}; b`])
    assert.equal(insideClaudeCodesWrapper(other), undefined, other);
});

test("what Claude Code's hooks export goes with the program, or the shell stays", () => {
  const unwrap = (lines) =>
    insideClaudeCodesWrapper(
      `source /s.sh 2>/dev/null || true && ${lines}\n: && shopt -u extglob && eval 'CI=2 a' && pwd -P >| /tmp/claude-1f-cwd`,
    );
  const { text, exported } = unwrap(`export CI=1 TZ='a b'\n\n# a comment\n  export PORT="3000"`);
  assert.deepEqual(simpleCommand(text, exported), ["env", "CI=1", "TZ=a b", "PORT=3000", "CI=2", "a"]);
  const needShell = ['export PATH="x:$PATH"', ". venv/bin/activate", "unset CI", "export CI", "export -n CI=1", "CI=1"];
  for (const lines of [...needShell, "export TZ='a\nb'", "export CI=1; b", 'true && eval "$(direnv export bash)"'])
    assert.equal(unwrap(lines), undefined, lines);
});
