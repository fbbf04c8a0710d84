// Measures dotenv decoys in both directions: how many settings they keep, and how many secrets they replace.
// usage: node test/bench/dotenv-decoys.js FOLDER [--misses] [--dist FOLDER]
// FOLDER has example files named *.env, and `secrets.txt` with the keys that hold secrets. Any other key is a setting.
import { createHash } from "node:crypto";
import fs from "node:fs";
import path from "node:path";
import { pathToFileURL } from "node:url";
import { parseArgs, parseEnv } from "node:util";

const options = { misses: { type: "boolean" }, dist: { type: "string" } };
const { values: flags, positionals } = parseArgs({ options, allowPositionals: true });
if (positionals.length !== 1) throw new Error("name one folder of example files");
const [folder] = positionals;
const dist = path.resolve(flags.dist ?? path.join(import.meta.dirname, "../../dist"));
const { makeDecoy } = await import(pathToFileURL(path.join(dist, "broker/monitor/files/masking/decoy.js")));

const bytesFor = (key) => createHash("sha256").update(key).digest();
const hexFor = (key) => bytesFor(key).toString("hex");
const pick = (key, list) => list[bytesFor(key)[0] % list.length];
const RANDOM = {
  token: (key) => bytesFor(key).toString("base64url"),
  base64: (key) => bytesFor(key).toString("base64"),
  hex: (key) => hexFor(key).slice(0, 32),
  uuid: (key) => hexFor(key).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, "$1-$2-$3-$4-$5"),
};
const WEAK = {
  "word and digits": (key) => pick(key, ["hunter2", "dragon99", "Summer2024!", "qwerty123", "P@ssw0rd"]),
  words: (key) => pick(key, ["correct-horse", "blue_whale", "letmein", "swordfish", "open sesame"]),
  digits: (key) => pick(key, ["4711", "902107", "20240131"]),
};
const BLAND_NAMES = `STRIPE OPENAI SENDGRID DB_LOGIN ADMIN ROOT MASTER SIGNING JWT HMAC SEED MNEMONIC PEPPER LICENSE WEBHOOK
  SLACK_HOOK BOT GMAIL_APP VAULT ACCESS INVITE_CODE OTP SESSION ENCRYPTION CIPHER MY_VALUE FOO SENHA CLAVE KENNWORT`;
const URL_PASSWORD = /^([\w+:]+:\/\/[^:/@]*:)(?!\$)[^@]+(?=@)/;

const decoyOf = (text) =>
  Buffer.from(makeDecoy(() => "X".repeat(32), "/w/.env", undefined, Buffer.from(text)).content).toString();
const secretKeys = new Set(fs.readFileSync(path.join(folder, "secrets.txt"), "utf8").split(/\s+/));
const files = fs.readdirSync(folder).filter((name) => name.endsWith(".env"));
const rows = new Map();
function count(row, isRight, line) {
  const { right = 0, all = 0, misses = new Set() } = rows.get(row) ?? {};
  rows.set(row, { right: right + Number(isRight), all: all + 1, misses: isRight ? misses : misses.add(line) });
}
function countSecret(row, key, fills, example = "") {
  for (const [kind, fill] of Object.entries(fills)) {
    const isUrl = URL_PASSWORD.test(example);
    const secret = isUrl ? encodeURIComponent(fill(key)) : fill(key);
    const line = `${key}=${isUrl ? example.replace(URL_PASSWORD, (_, start) => start + secret) : secret}`;
    const isReplaced = !decoyOf(line).includes(secret);
    count(row, isReplaced, line);
    if (row === "secrets replaced") count(`  ${kind}`, isReplaced, line);
  }
}

for (const file of files) {
  const text = fs.readFileSync(path.join(folder, file), "utf8");
  const shown = parseEnv(decoyOf(text));
  for (const [key, value] of Object.entries(parseEnv(text)).filter(([name]) => /^[\w.-]+$/.test(name))) {
    if (secretKeys.has(key) || URL_PASSWORD.test(value))
      countSecret("secrets replaced", key, { ...RANDOM, ...WEAK }, value);
    else if (value !== "") {
      count("settings kept", shown[key] === value, `${key}=${value}`);
      countSecret("random values under a setting's name replaced", key, RANDOM);
      countSecret("weak passwords under a setting's name replaced", key, WEAK);
    }
  }
}
for (const key of BLAND_NAMES.split(/\s+/))
  countSecret("secrets under bland names replaced", key, { ...RANDOM, ...WEAK });

console.log(`${files.length} files`);
for (const [row, { right, all, misses }] of rows) {
  console.log(`${row}: ${right} of ${all} (${((100 * right) / all).toFixed(1)}%)`);
  if (flags.misses && /^(?:settings|secrets|random)/.test(row)) for (const line of misses) console.log(`      ${line}`);
}
