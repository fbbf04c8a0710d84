// The parsers that Cellward wrote. Each has samples to damage, the pieces that mean something to it, and the most bytes
// that it can be handed. `check` asserts what holds for any input, and gives whether the parser took this one.
// `costly` are inputs that once stalled it, as a list of texts in which those in brackets are repeated.
// Text is in Latin-1, a character for each byte.
import assert from "node:assert/strict";
import fs from "node:fs";
import { Duplex } from "node:stream";
import tls from "node:tls";
import { visitJsonValues } from "../../dist/broker/proxy/http/json-values.js";
import { preview } from "../../dist/broker/proxy/http/preview.js";
import { vendorFetchIn } from "../../dist/broker/proxy/http/vendor-fetches.js";
import { unmaskText } from "../../dist/broker/monitor/files/masking/mask.js";
import { hiding } from "../support/decoys.js";
import { Detector } from "../../dist/broker/proxy/detector/detector.js";
import { keyShapes } from "../../dist/policy/secrets/key-shapes.js";
import { reply } from "../../dist/broker/proxy/dns/dns.js";
import { parseSignedObject } from "../../dist/policy/git/signed-object.js";
import { parseTree } from "../../dist/policy/git/tree-object.js";
import { parseSshCall } from "../../dist/policy/git/ssh-call.js";
import { parseGreeting } from "../../dist/broker/proxy/greeting.js";
import { toolFactsOf } from "../../dist/broker/monitor/gates/socket/tool-facts.js";
import { caseSchema } from "../../dist/broker/cli/replay/case.js";
import { frame, readFrames } from "../../dist/broker/protocol/frames.js";
import { cellward } from "../../dist/broker/protocol/generated/cell.js";
import * as limits from "../../dist/broker/protocol/limits.js";
import { EscapeFilter } from "../../dist/broker/terminal/escape-filter.js";
import { formatAuthority, normalizeTarget, parseAuthority } from "../../dist/policy/decide/address.js";
import { callerProxyFor } from "../../dist/policy/decide/caller-proxy.js";
import { parseAs } from "../../dist/policy/language/parse.js";
import { PolicyError } from "../../dist/policy/language/problems.js";
import { TOOLCHAIN_FILES } from "../../dist/policy/presets/toolchain-files.js";
import { parseArguments } from "../../dist/policy/programs/arguments.js";
import { UNPARSED, unsafeConfigChanges } from "../../dist/policy/git/config.js";
import { isHarmless } from "../../dist/policy/git/files.js";
import { grammarOf } from "../../dist/policy/programs/grammar.js";
import { maskCommand } from "../../dist/policy/programs/mask.js";
import { simpleCommands } from "../../dist/policy/programs/shell.js";
import { UNREADABLE, unsafeSettingChanges } from "../../dist/policy/decide/settings/judge.js";
import { COMPRESSED_FORMS, seededKey, TEXT_FORMS } from "../support/forms.js";
import { ROOT } from "../support/world.js";

const { EGRESS_LIMITS, LIMITS, PROGRAM_LIMITS, REPLAY_LIMITS, SOCKET_LIMITS, WITNESS_LIMITS } = limits;
const latin1 = (bytes) => Buffer.from(bytes).toString("latin1");
const request = (fields) => latin1(frame(cellward.Request.encode({ version: 1, id: 1, ...fields }).finish()));
const hello = await new Promise((write) =>
  tls.connect({ socket: new Duplex({ read() {}, write }), servername: "a.example.test" }),
);
const CASES = `${ROOT}/broker/cli/replay/cases`;
const KEY = seededKey("key");
const disguised = Object.values({ ...TEXT_FORMS, ...COMPRESSED_FORMS }).map((form) => form(Buffer.from(KEY)));
const detector = new Detector();
detector.watch({ kind: "secret", name: "KEY", value: KEY });

const ONE_OF_EACH_FORMAT = [...new Map(TOOLCHAIN_FILES.map((file) => [file.format, file])).values()];

const isLimit = ({ code }) => code === "limit";

/** Undefined for an error of the expected kind. */
function unlessRefused(isExpected, act) {
  try {
    return act();
  } catch (error) {
    if (!isExpected(error)) throw error;
  }
}

export const TARGETS = {
  frames: {
    samples: [
      request({ readFile: { path: Buffer.from("a/b") } }) + request({ cancel: { id: 1 } }),
      request({ startProgram: { argv: Buffer.from("sh\0-c\0ls"), env: Buffer.from("A=b"), descriptors: 40 } }),
      request({ writeFile: { path: Buffer.from("a"), content: Buffer.from("text") } }),
      request({ runCode: { language: "python", code: "1" } }) + request({ fetch: { url: "https://a.test/" } }),
    ],
    pieces: ["\0", "\xff", "\x7b", "\x7c", "\x78\0", "\x22\0"],
    mostBytes: 1 << 20,
    check(bytes) {
      const messages = [];
      const feed = readFrames((message) => messages.push(message));
      unlessRefused(isLimit, () => feed(bytes));
      const whole = Buffer.concat(messages.map(frame));
      assert.ok(whole.equals(bytes.subarray(0, whole.length)));
      // The gate ends the run at the first message that does not decode, whatever the error.
      const decoded = messages[0] && unlessRefused(Boolean, () => cellward.Request.decode(messages[0]));
      if (decoded?.ask) toolFactsOf(decoded);
      return decoded?.ask !== undefined;
    },
  },

  "command lines": {
    samples: [
      "git -C a -c core.pager=x log --output=f -n3 -- b",
      "find . -name a -exec rm {} + -o -fprintf f %p",
      "curl -sSu a:b -H Authorization:Bearer --data @f -o g https://a:b@c.test",
      "env -i PATH=. timeout 5 npm --prefix a install --no-ignore-scripts b",
      ...["tar czf a.tgz -C b c", "sed -n -e 1,2p -i f", "rg --pre a -e b c", "bash -ec ls", "uv pip install -r a"],
    ].map((line) => line.replaceAll(" ", "\0")),
    pieces: [
      "\0",
      "-",
      "\0--\0",
      "\0-v",
      "\0-C\0a",
      "=",
      "\0;",
      "\0-exec\0a\0;",
      "v",
      "1,",
      "://",
      "token",
      "\0__proto__",
    ],
    mostBytes: SOCKET_LIMITS.argvBytes,
    check(bytes) {
      const [name, ...args] = latin1(bytes).split("\0");
      const { paths, commands, traits } = parseArguments(args, grammarOf(name));
      assert.ok(paths.every(({ path }) => bytes.length > 4096 || args.some((word) => word.endsWith(path))));
      assert.ok(commands.flat().every((word) => typeof word === "string"));
      const masked = maskCommand([name, ...args], (text) => text);
      assert.ok(masked.length <= PROGRAM_LIMITS.loggedArguments + 1);
      assert.ok(
        masked.every(
          (word) => word.length < PROGRAM_LIMITS.loggedArgumentStart + PROGRAM_LIMITS.loggedArgumentEnd + 30,
        ),
      );
      return !traits.has("unknown");
    },
  },

  "shell strings": {
    samples: [
      "A=1 git log | tee 'a b' 2>&1 && if x; then y \"$(z) `w`\"; fi # c",
      "cat <<-END\n\ta\nEND\nls <(b) \\\n c",
    ],
    pieces: ['"', "'", "$(", '"$(', "`", "\\", "\n", "1", "<<a ", "a;", "#"],
    mostBytes: SOCKET_LIMITS.argvBytes,
    check(bytes) {
      const commands = simpleCommands(latin1(bytes));
      assert.ok(commands.every((words) => words.length > 0));
      return commands.length > 0;
    },
  },

  "git config": {
    samples: [
      '[core]\n\tbare = false ; c\n[remote "o"]\n\turl = https://a.test/b\n\tfetch = +refs/*:refs/o/*\n',
      '[user]\nname = "a \\"b\\"" \\\n c\n[branch.main]\nremote=o\r\n[include]path=x\n[alias]x = !y',
    ],
    pieces: ["[", '"', "\\", "\n", " ", "a", "\\\n", "k\n", "[a]", '[a "b"]k\n', "#", "/", ":"],
    mostBytes: PROGRAM_LIMITS.gitConfigBytes,
    costly: [["[", ["a"], "]", ["k\n"]]],
    check(bytes) {
      const planted = Buffer.concat([bytes, Buffer.from("\n\n[core]\nfsmonitor = run\n")]);
      const keys = unlessRefused(isLimit, () => unsafeConfigChanges(undefined, planted));
      assert.ok(!keys || keys.includes("core.fsmonitor") || keys[0] === UNPARSED);
      return keys?.includes("core.fsmonitor");
    },
  },

  "git's other control files": {
    samples: ["pick 12ab one\n# exec\n\nsquash 34cd two\n", " '-C3' '--whitespace=fix' '--exclude=a b'\n", "ort\n"],
    pieces: [" ", "\t", "\n", "\r", "'", " '--exclude=", "x"],
    mostBytes: 1 << 20,
    costly: [[[" "], "x"]],
    check(bytes) {
      const roles = ["todo", "strategy", "apply-options"];
      const planted = Buffer.concat([bytes, Buffer.from("\nexec run\n")]);
      assert.ok(roles.every((role) => !isHarmless(role, planted)));
      return roles.some((role) => isHarmless(role, bytes));
    },
  },

  "TLS and HTTP greetings": {
    samples: [latin1(hello), "\r\nGET /a HTTP/1.1\r\n", "PRI * HTTP/2.0\r\n"],
    pieces: [" ", "\r\n", "\0", "\xff", "a", "a "],
    mostBytes: EGRESS_LIMITS.headerBytes,
    costly: [[[" "], "\0"]],
    check(bytes) {
      // What was told from a part of the bytes is not changed by the rest.
      const [early, late] = [bytes.subarray(0, (bytes.length * 3) >> 2), bytes].map(parseGreeting);
      if (bytes.length > 1 && early?.kind && early.kind !== "other") assert.deepEqual(late, early);
      return late !== undefined && late.kind !== "other";
    },
  },

  "name queries": {
    samples: ["\x12\x34\x01\0\0\x01\0\0\0\0\0\0\x01a\x04test\0\0\x01\0\x01"],
    pieces: ["\0", "\x01a", "\xc0\x0c", "\x3f"],
    mostBytes: 65_535,
    check(bytes) {
      const answer = reply(bytes, () => "127.77.0.1");
      assert.ok(!answer || (answer.length < 300 && answer.readUInt16BE() === bytes.readUInt16BE()));
      return answer !== undefined;
    },
  },

  "requests to a model": {
    samples: [
      '{"tools":[{"input_schema":{"type":"mcp"}}],"messages":[{"content":"a \\"b\\" \\\\"}],"n":-1.5e3}',
      '{"contents": [{"parts": [{"fileData": {"fileUri": "a"}}, {}, [], null, true]}]}',
    ],
    pieces: ['"', "\\", "[", "{", "}", ",", ":", " ", '"type":"mcp",', '{"a":', "1", "\\u0061"],
    mostBytes: 4 << 20,
    costly: [
      ['{"metadata":{', ['"type":"mcp",'], '"a":1}}'],
      ['"', ["\\\\"], '"'],
      [[" "], "x"],
    ],
    check(bytes) {
      const isSyntax = (error) => error instanceof SyntaxError;
      const parses = (parse) => unlessRefused(isSyntax, () => [parse(latin1(bytes))]) !== undefined;
      const taken = parses((text) => visitJsonValues(text, (_keys, token) => token[0] === '"' && JSON.parse(token)));
      if (bytes.length < EGRESS_LIMITS.jsonDepth) assert.equal(taken, parses(JSON.parse));
      const relay = vendorFetchIn("/v1/messages", bytes);
      assert.ok(relay === undefined || relay.length <= 64);
      return taken;
    },
  },

  "a push, for a question": {
    samples: [`005e${"0".repeat(40)} ${"a".repeat(40)} refs/x\0a0000000bci.skip0000PACK`, "0000"],
    pieces: ["0000", "0004", "0005a", "ffff", "\0", " ", "\n", "\xff"],
    mostBytes: EGRESS_LIMITS.heldBodyBytes,
    costly: [[["0005a"], "0000"]],
    check(bytes) {
      const shown = preview({ path: "/git-receive-pack" }, bytes, (text) => text);
      assert.ok(shown.length <= limits.PROXY_LIMITS.textCharacters);
      return !shown.startsWith("[its list of refs cannot be read]");
    },
  },

  "proxy variables": {
    samples: ["http://me:p%40ss@proxy.test:3128\n.a.test, 10.0.0.0/8,[::1]:80", "proxy.test:8080\n*.b.test c.test:443"],
    pieces: ["@", "#", "/", ":", ",", "%", "*", "[", ".", "socks5://"],
    mostBytes: 128 << 10,
    check(bytes) {
      const [HTTPS_PROXY, NO_PROXY] = bytes.toString().split("\n");
      const { url } = callerProxyFor({ HTTPS_PROXY, NO_PROXY }, { scheme: "https", host: "10.0.0.1", port: 443 }) ?? {};
      assert.ok(!url || /^https?:$/.test(url.protocol));
      return url !== undefined;
    },
  },

  "host names and paths": {
    samples: [
      "A.Example.test.:443/a/../b%2e?q",
      "[::ffff:7f00:1]:80/a//b",
      "0x7f.1/",
      "xn--bcher-kva.test/",
      "\xc3\x9f.test/",
    ],
    pieces: [".", ":", "[", "0", "xn--", "\xe3\x80\x82", "\xc2\xad", "\xef\xbc\x8f", "/", "/..", "%2e", "%2F", "@"],
    mostBytes: EGRESS_LIMITS.headerBytes,
    check(bytes) {
      const [, written, rest] = /^([^/]*)(.*)$/s.exec(bytes.toString());
      const [authority, target] = [parseAuthority(written), normalizeTarget(rest)];
      if (authority) assert.deepEqual(parseAuthority(formatAuthority(authority)), authority);
      if (authority) assert.match(authority.host, /^[a-z0-9_.:-]+$/);
      if (target) assert.deepEqual(normalizeTarget(target.path + target.query), target);
      return authority !== undefined;
    },
  },

  "ssh's arguments": {
    samples: [
      "-o\0SendEnv=GIT_PROTOCOL\0-p\x002222\0git@forge.test\0git-upload-pack '/a/b.git'",
      "a.test\0git-receive-pack 'a'",
    ],
    pieces: ["\0", "'", "-", "@", "/", "..", "a", "\n", ";"],
    mostBytes: EGRESS_LIMITS.headerBytes,
    check(bytes) {
      const call = parseSshCall(latin1(bytes));
      // The repository stands in quotes, where a space does nothing.
      for (const word of call ? [call.host, call.user ?? "", call.repository.replaceAll(" ", "_")] : [])
        assert.doesNotMatch(word, /^-|['"`$;\\\s\0]|(^|\/)\.\.(\/|$)/);
      return call !== undefined;
    },
  },

  "a commit or tag to sign": {
    samples: [
      `tree ${"a".repeat(40)}\nparent ${"b".repeat(40)}\nauthor A <a> 1 +0000\ncommitter C <c> 1 +0000\nx y\n z\n\ntext\n`,
      `object ${"a".repeat(64)}\ntype commit\ntag v1\ntagger T <t> 1 -0100\n\ntext\n`,
    ],
    pieces: ["\n", "\n ", " ", "<", ">", " <", "\0", "a", "gpgsig ", "mergetag ", "committer "],
    mostBytes: limits.SIGNING_LIMITS.objectBytes,
    check(bytes) {
      const isTaken = !("cause" in parseSignedObject(latin1(bytes)));
      if (isTaken) assert.match(latin1(bytes), /^(tree|object) [0-9a-f]{40,64}\n[^\0]*$/);
      return isTaken;
    },
  },

  "git's tree objects": {
    samples: [`100644 a.txt\0${"h".repeat(20)}40000 src\0${"\0 ".repeat(10)}`],
    pieces: ["\0", " ", "100644 ", "40000 ", "a", "\n"],
    mostBytes: limits.LIMITS.wholeFileBytes,
    check(bytes) {
      const tree = parseTree(bytes, 20);
      for (const [name, { mode, hash }] of tree ?? [])
        assert.match(`${mode} ${hash} ${name}`, /^[0-7]{5,6} [0-9a-f]{40} [^\0]+$/);
      return tree !== undefined;
    },
  },

  "the witness's decoders": {
    samples: disguised.flatMap((bytes) => [latin1(bytes), bytes.toString("base64")]),
    pieces: [
      "%",
      "%25",
      "\\u00",
      "\\",
      "A",
      "0",
      "=",
      "\r\n",
      "\x1f\x8b\x08",
      "x\x9c",
      "H4sI",
      KEY.slice(0, 8),
      "eyJ",
      "sk-",
    ],
    mostBytes: WITNESS_LIMITS.shapeBytes,
    check(bytes) {
      const findings = detector.find(bytes);
      assert.ok(findings.every(({ start, end }) => start >= 0 && start < end && end <= bytes.length));
      keyShapes(latin1(bytes));
      // Nothing that comes before a value hides it.
      const followed = Buffer.concat([bytes, Buffer.from(` ${KEY}`)]);
      assert.ok(detector.find(followed).some(({ end }) => end === followed.length));
      return findings.length > 0;
    },
  },

  "hidden files": {
    samples: [
      `export TOKEN="${KEY}" # a\nPORT=3000\nURL=postgres://a:${KEY}@b/c\nMORE='a\nb'\n`,
      `{"key": "${KEY}"}\n-----BEGIN PRIVATE KEY-----\n${btoa(KEY + KEY)}\n-----END PRIVATE KEY-----\n`,
    ],
    pieces: ["=", '"', "A='", "\n", " ", "A", "A=1\n", "a:", "://", "\\", "-----BEGIN A-----\n"],
    mostBytes: LIMITS.hiddenFileBytes / 4,
    check(bytes) {
      const decoy = hiding("/w/.env", bytes).decoy;
      assert.ok(!decoy.includes(`=${KEY}`) && !decoy.includes(`="${KEY}`), decoy);
      return !decoy.startsWith("#");
    },
  },

  "toolchain files": {
    samples: [
      '[toolchain]\nchannel = "1.90" # a\ncomponents = ["clippy"]\n',
      "packages:\n  - a/*\ncatalog:\n  a: &v ^1.0.0\n  b: *v\n",
      '{ "sdk": { "version": "10.0.100" } }\n',
      "distributionBase=GRADLE_USER_HOME\nnetworkTimeout=1\n",
      "nodejs 22.1.0 # a\n",
    ],
    pieces: ["[", "{", "a.", "a ", " ", "\n", "\r", "- ", "a: ", "*v,", "#", "=", '"', "\\"],
    costly: [[["a "]], ["catalog: {", ["a,"], "}"]],
    mostBytes: limits.POLICY_LIMITS.settingsFileBytes,
    check(bytes) {
      // No text that comes before it hides a key that is not listed.
      const pnpm = TOOLCHAIN_FILES.find(({ patterns }) => patterns === "pnpm-workspace.yaml");
      assert.notDeepEqual(
        unsafeSettingChanges(pnpm, undefined, Buffer.concat([bytes, Buffer.from("\npnpmfile: a")])),
        [],
      );
      return ONE_OF_EACH_FORMAT.map((file) => unsafeSettingChanges(file, undefined, bytes)).some(
        ([key]) => key !== UNREADABLE,
      );
    },
  },

  "terminal output": {
    samples: [
      "a\x1b[1;31mb\x1b]2;title\x07\x1b]52;c;YQ==\x1b\\\x1b[?1049;25h\x1bP0q#0~\x1b\\\xe2\x9c\xb3\x1b]4;1;#fff\x07",
    ],
    pieces: ["\x1b", "\x1b[", "\x1b]", "\x1b]52;", "\x1b[m", "1;", ";1;a", "\x07", "\x18", "\xc2", "\x9d", " "],
    mostBytes: limits.RELAY_LIMITS.sequenceCharacters,
    check(bytes) {
      const filtered = (input) => new EscapeFilter(undefined, {}).pass(input);
      const output = filtered(bytes);
      assert.ok(!output.includes("\x1b]52") && filtered(output).equals(output));
      return output.includes("\x1b");
    },
  },
  ...Object.fromEntries(
    Object.entries({
      ".npmrc": `[a]\n; note\n//r.example.test/:_authToken=${KEY}\nb = "c" \\\n d\n`,
      "a.tfvars": `# note\npasswords = [\n  "${KEY}",\n]\ntoken = <<EOT\n${KEY}\nEOT\n`,
      "secrets.py": `import os\nTOKEN = "${KEY}"  # note\nKEY = os.environ['KEY']\n`,
      "secrets.json": `{"a": ["${KEY}", 1, {"b": null}], // note\n"c": "https://a:b@c/"}`,
      "secrets.yml": `a: &b\n  - ${KEY} # note\n  - {c: d}\ne: |\n  f\n`,
      "secrets.toml": `[a.b]\nc = ["${KEY}", 1] # note\nd = { e = """f""" }\n`,
      "secrets.xml": `<a><!-- note --><b c="${KEY}"/><d>e<![CDATA[f]]></d></a>`,
    }).map(([name, sample]) => [
      `masked ${name}`,
      {
        samples: [sample],
        pieces: ["[", "{", '"', "\n", " ", "a: ", "- ", "a=", "<a>", "<!--", "://", "\\", "#", "--token ", "@"],
        mostBytes: LIMITS.hiddenFileBytes / 16,
        check(bytes) {
          const { mask } = hiding(`/w/${name}`, bytes, /npmrc|tfvars|py$/.test(name) ? "secret-value" : "any-value");
          // Where a stand-in changes how the text parses, it stays, and the broker refuses the edit.
          const { text, kept } = unmaskText(mask, mask.shown);
          if (kept.length === mask.fields.length) assert.equal(text, latin1(bytes));
          else assert.ok(mask.fields.some(({ standIns }) => text.includes(standIns[0])));
          return !mask.fields[0]?.isWholeFile;
        },
      },
    ]),
  ),

  "case files": {
    samples: fs
      .readdirSync(CASES, { recursive: true })
      .filter((name) => name.endsWith(".toml"))
      .sort()
      .map((name) => fs.readFileSync(`${CASES}/${name}`, "latin1")),
    pieces: ["[", "{a=", '"', "{{", "{{a}}", "\n", "a.", "1,", "\n[[steps]]\n", "\nconstructor = 1", "1979-05-27"],
    mostBytes: REPLAY_LIMITS.caseFileBytes,
    check(bytes) {
      const isExplained = (error) => error instanceof PolicyError && error.problems[0].file === "case.toml";
      const parsed = unlessRefused(isExplained, () => parseAs(caseSchema, "case.toml", bytes));
      assert.ok(!parsed || parsed.document.steps.length > 0);
      return parsed !== undefined;
    },
  },
};
