import assert from "node:assert/strict";
import { generateKeyPairSync } from "node:crypto";
import { test } from "node:test";
import { parseEnv } from "node:util";
import { hiding } from "../../../../support/decoys.js";
import { seededKey } from "../../../../support/forms.js";

const KEY = seededKey("key");
const PEM = generateKeyPairSync("ed25519").privateKey.export({ type: "pkcs8", format: "pem" });
const SETTINGS = {
  PORT: "3000",
  NODE_ENV: "development",
  DEBUG: "true",
  API_URL: "https://api.example.test/v1",
  DB_HOST: "10.0.0.5",
  DB_USER: "app",
  TOKEN_TTL: "3600",
  EMPTY: "",
};
const SECRETS = {
  API_KEY: KEY,
  DB_PASSWORD: "x7Kp2q",
  ADMIN_PASS: "monkey",
  PIN: "1234",
  MYSTERY: "sesame",
  BUCKET_NAME: seededKey(1),
  PGPASSWORD: "p@$$w0rd!",
  SESSION_SECRET: "two words here and more",
};
const DOTENV = Object.entries({ ...SETTINGS, ...SECRETS })
  .map(([key, value]) => `${key}=${value}\n`)
  .join("");

test("a dotenv decoy keeps every key and the settings, and has a canary for all else", () => {
  const { decoy, watches } = hiding("/w/.env", DOTENV);
  const shown = parseEnv(decoy);
  assert.deepEqual(Object.keys(shown).sort(), Object.keys({ ...SETTINGS, ...SECRETS }).sort());
  for (const [key, value] of Object.entries(SETTINGS)) assert.deepEqual([shown[key], watches(value)], [value, false]);
  for (const key of Object.keys(SECRETS)) assert.ok(/^[a-z\d]{32}$/i.test(shown[key]) && watches(shown[key]), key);
  assert.deepEqual(
    Object.keys(SECRETS).filter((key) => !watches(SECRETS[key])),
    ["ADMIN_PASS", "PIN", "MYSTERY"],
  );
});

test("a dotenv decoy shows quantities and the settings of tools, and no numeric password", () => {
  const settings = `MAX_TOKENS=4096 ACCESS_TOKEN_EXPIRE_MINUTES=30 AUTH_PORT=9000 TIMEOUT_MS=120000 JWT_TOKEN_LIFETIME=7d
    MAX_UPLOAD_BYTES=10485760 FLASK_APP=app.py FLASK_APP=app:create_app() DJANGO_SETTINGS_MODULE=site.settings.dev
    PYTHONPATH=src:lib PYTHONPATH=$PYTHONPATH:./src RUST_LOG=debug RUST_LOG=info,app::db=trace AUTH_PROVIDER=google`;
  for (const line of settings.split(/\s+/)) assert.equal(hiding("/w/.env", line).decoy, line);
  const secrets = `PIN=1234 CARD_PIN=123456 DB_PASSWORD=123456 PASSCODE=1234 DBPASS=1234 PORT_PASSWORD=8080 MAX_PIN_2=1234
    PASSWORD_MS=1234 API_TOKEN=4096 ACCOUNT=12345678 MAX_TOKENS=monkey GMAIL_APP=monkey
    BASIC_AUTH_PROVIDER=admin:hunter2x DB_PASSWORD_CLASS=hunter2x`;
  for (const line of secrets.split(/\s+/)) assert.match(hiding("/w/.env", line).decoy, /=\w{32}$/, line);
  assert.ok(!hiding("/w/.env", `AUTH_MODE=${KEY}`).decoy.includes(KEY));
});

const lines = (text) => text.trim().split(/\n\s*/);

test("a dotenv decoy keeps a value whose name or form shows it to be a setting", () => {
  for (const line of lines(`
    CACHE_STORE=redis
    BROKER=memory
    FEATURE_FLAGS=a,b,c
    QUEUE_NAME_2=mail
    DB_HOST_TEST=db
    PGDATABASE=shop
    APP_NAME="Café Müller & Söhne"
    SITE_TITLE=日本語のサイト
    DATA_DIR=/home/zoë/données
    GRÖSSE=12
    MAIL_FROM="Shop <shop@example.test>"
    CORS_ORIGINS=["http://localhost:3000", "https://shop.example.test"]
    TEMPERATURE=0.7
    NIGHTLY=0 3 * * *
    BACKEND_API=http://localhost:8080/api/v1
    UPLOADS=./var/uploads
    AUTH_DOMAIN=login.example.test
    DATABASE_URL=postgres://\${DB_USER}:\${DB_PASSWORD}@localhost/shop
    REDIS_PASSWORD=null
    # PORT=3000`))
    assert.equal(hiding("/w/.env", line).decoy, line);
  const url = "DATABASE_URL=postgres://app:pw@db/shop?schema=public&connection_limit=5";
  assert.equal(hiding("/w/.env", url).decoy.replace(/\w{32}/, "pw"), url);
});

test("a dotenv decoy replaces a secret under a bland name, in a list and in any script", () => {
  for (const line of lines(`
    STRIPE=hunter2
    PARTNER=correct-horse
    LOGIN=pässwörter
    КОД=4711
    ПАРОЛЬ_DB=letmein
    CONTRASEÑA=swordfish
    DB_PASSWORD=redis
    API_KEYS=a,b,c
    BACKUP_CODES=1234,5678
    CACHE_STORE=hunter2
    SMTP_CLIENT=admin:letmein
    AUTH_USER=admin:letmein
    ALERTS=https://alerts.example.test/my-topic
    CHANNEL=https://alerts.example.test/${KEY}
    FEATURE_FLAGS=a,${KEY}
    APP_NAME=é${KEY}
    SEED=/${KEY}
    DEPLOYMENT=0b54f3c1-7a2e-4d19-9c6b-5e8f1a2d3c47
    DATABASE_URL=postgres://app:\${DB_PASSWORD:-letmein}@db
    # DB_PASSWORD=letmein
    # STRIPE=letmein`))
    assert.ok(!hiding("/w/.env", line).decoy.includes(line.slice(-7).replace(/^.*=/, "=")), line);
});

test("a phrase is watched as it is written, unless it has only stock words", () => {
  const long = "your-super-secret-jwt-signing-key-change-this-in-production";
  const { watches } = hiding(
    "/w/.env",
    `SESSION_SECRET=development-secret\nJWT_SECRET=${long}\nKEY=shop-secret-key\nA_KEY=change-me`,
  );
  for (const text of [long, "shop-secret-key", btoa("shop-secret-key")]) assert.ok(watches(text), text);
  for (const text of [
    "Rotate the development secret",
    'secret ?? "development-secret"',
    "change-me",
    "Shop\nSecret Key",
    "SHOP_SECRET_KEY",
    long.replaceAll("-", " "),
    long.slice(11),
  ])
    assert.ok(!watches(text), text);
});

test("a file as people save it keeps its form, and has the same values replaced", () => {
  const blanked = (text) => hiding("/w/.env.local", text).decoy.replace(/[A-Za-z\d]{32}/g, "X");
  for (const save of [
    (text) => `\ufeff${text}`,
    (text) => text.replaceAll("\n", "\r\n"),
    (text) => text.replaceAll("\n", "  \n\n"),
    (text) => text.replace(/=/g, " = ").trimEnd(),
    (text) => text.replaceAll("\n", " # why\n"),
  ])
    assert.equal(blanked(save(DOTENV)), save(blanked(DOTENV)));
});

test("only comments in plain words are shown, and no line that does not parse", () => {
  const stray = `${seededKey(3, 42)}=`;
  const text = `# The database\n# OLD_KEY=${KEY}\n# the password is monkey\nexport A="${PEM}"\nB='x#y ${seededKey(2)}' # was ${seededKey(4)}\n${stray}\nC="never closed ${seededKey(5)}\nPORT=1\n`;
  const { decoy, watches } = hiding("/w/prod.env", text);
  assert.equal(decoy.replace(/\w{32}/g, "X"), `# The database\n# X\n# X\nexport A="X"\nB='X' # X\nX\nC=X\nPORT=1\n`);
  for (const value of [KEY, PEM.split("\n")[1], seededKey(2), seededKey(4), stray]) assert.ok(watches(value), value);
});

test("a URL stays a URL, without its password, secret options or secret path", () => {
  const text = `DATABASE_URL=postgres://app:s3@cr3t@db:5432/app?password=x&sslmode=require\nHOOK_URL=https://hooks.example.test/${KEY}\nREDIS_URL=redis://:abc@cache\nCACHE_URL=redis://cache:6379\nGIT_URL=https://tok3n9@git.example.test/a`;
  assert.match(
    hiding("/w/.env", text).decoy,
    /^DATABASE_URL=postgres:\/\/app:\w{32}@db:5432\/app\?password=\w{32}&sslmode=require\nHOOK_URL=https:\/\/hooks.example.test\/\w{32}\nREDIS_URL=redis:\/\/:\w{32}@cache\nCACHE_URL=redis:\/\/cache:6379\nGIT_URL=https:\/\/\w{32}@git.example.test\/a$/,
  );
});

test("a file that is hidden whatever it holds becomes a canary, and its secrets become sources", () => {
  const files = [
    ["id_ed25519", PEM, PEM.split("\n")[1], "-----BEGIN PRIVATE KEY-----"],
    [
      "account.json",
      JSON.stringify({ type: "service_account", private_key: PEM, token_uri: "https://oauth2.example.test/token" }),
      PEM.split("\n")[1],
      "https://oauth2.example.test/token",
    ],
    [
      ".npmrc",
      `registry=https://registry.example.test/\n//registry.example.test/:_authToken=${KEY}`,
      KEY,
      "https://registry.example.test/",
    ],
    [".netrc", "machine api.example.test login me password Tr0ub4dor", "Tr0ub4dor", "api.example.test"],
    [".git-credentials", "https://me:Tr0ub4dor@git.example.test\n", "Tr0ub4dor", "git.example.test"],
    [
      "secrets.yml",
      "db:\n  password: 'Tr0ub4dor'\n  adapter: postgresql\n  path: /var/lib/postgresql/data/pgdata2024",
      "Tr0ub4dor",
      "/var/lib/postgresql/data/pgdata2024",
    ],
    ["token", "hunter2-very-secret\n", "hunter2-very-secret", "very secret"],
    ["notes.txt", `the vault opens with ${KEY}.`, KEY, "the vault opens with"],
  ];
  for (const [name, content, secret, harmless] of files) {
    const { decoy, watches } = hiding(`/w/${name}`, content);
    assert.match(decoy, /^# Cellward hides this file\. Canary: \w{32}\n$/);
    assert.deepEqual([watches(decoy), watches(secret), watches(harmless)], [true, true, false], name);
  }
});

test("an odd or huge file is no trouble", () => {
  for (const unit of ["a", 'A="', "a:", "-----BEGIN PRIVATE KEY-----", "\\", " ", "\0\xff", "a://", "\n"])
    assert.ok(hiding("/w/.env", unit.repeat(300_000 / unit.length)).decoy.length > 0);
});

test("a short token in a URL's path is not shown, and an ordinary path is", () => {
  const { decoy } = hiding(
    "/w/.env",
    "HOOK_URL=https://h.test/T0/Xy7Kq2Lm9Pz4\nBACK_URL=http://h.test/v1/oauth2callback",
  );
  assert.match(decoy, /^HOOK_URL=https:\/\/h.test\/\w{32}\nBACK_URL=http:\/\/h.test\/v1\/oauth2callback$/);
});
