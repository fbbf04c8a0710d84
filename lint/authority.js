// ESLint rules that keep the pipeline the only way in which the monitor acts for a cell. The type `Authorized` does
// most of that; these rules close the ways around a type. They catch mistakes, and do not replace a review.
import path from "node:path";
import { fileURLToPath } from "node:url";

const ROOT = fileURLToPath(new URL("..", import.meta.url));
const PIPELINE = "broker/monitor/pipeline.ts";
const FILES = "broker/monitor/files";

/** The only file that changes files for a cell. Its class is made from an `Authorized` value. */
const FILE_CALLS = `${FILES}/file-calls.ts`;
const FRESH_COPY = `${FILES}/fresh-copy.ts`;

/**
 * Modules with functions that act. In the monitor, only the files in `importers` may import those. Any file may import
 * the names in `harmless`, so a new export counts as acting until it is listed.
 */
const ACTING_MODULES = {
  "native/binding/change.ts": {
    harmless: ["checkAccess", "onSameMount", "timesAt", "R_OK", "W_OK", "RENAME"],
    importers: [
      FILE_CALLS,
      FRESH_COPY,
      // Makes files in a cell's own /dev/shm.
      `${FILES}/staging/staged-file.ts`,
      // Makes a folder listable for the time of a scan, and then restores its mode.
      `${FILES}/tree.ts`,
      // Writes git's settings into a cell's private home.
      "broker/monitor/git/cell-settings.ts",
      // These write the journal's own folder.
      "broker/monitor/journal/content.ts",
      "broker/monitor/journal/journal-file.ts",
      "broker/monitor/journal/keeper.ts",
    ],
  },
  "native/binding/mapping.ts": { harmless: [], importers: ["broker/monitor/journal/journal-file.ts"] },
  "native/binding/socket-address.ts": {
    harmless: ["endpointIn", "setStatusFlags", "statusFlags", "unixAddress", "unixPathIn"],
    importers: [FILE_CALLS, `${FILES}/connect-socket.ts`],
  },
  [FRESH_COPY]: { harmless: [], importers: [FILE_CALLS] },
  [FILE_CALLS]: { harmless: [], importers: [`${FILES}/apply-change.ts`] },
  // `contentOf` is for the rules that judge a file. What goes to a cell is read by `readForCell`.
  [`${FILES}/content.ts`]: { harmless: ["contentOf"], importers: [`${FILES}/read-held.ts`] },
};

/** Other parts of the monitor keep state of their own with `node:fs`. These handle a cell's requests and keep none. */
const REQUEST_FOLDERS = ["gates", "files", "git/emulation", "programs", "commands"].map(
  (folder) => `broker/monitor/${folder}/`,
);
const NODE_FS = {
  harmless: /^(?:constants|(?:access|close|exists|[fl]?stat|statfs|read|readdir|readFile|readlink|realpath)(?:Sync)?)$/,
  // The last two write in Cellward's state folder, and in a cell's own /dev/shm.
  importers: [FILE_CALLS, FRESH_COPY, `${FILES}/survey/cell-written.ts`, `${FILES}/staging/staged-file.ts`],
};

/** What a gate would need in order to evaluate policy. */
const DECIDING_MODULES = [
  "policy/decide/",
  "policy/model/decision.ts",
  `${FILES}/file-decision.ts`,
  `${FILES}/change/examine.ts`,
  `${FILES}/change/touch-rules.ts`,
];

const fromRoot = (file) => path.relative(ROOT, file);
const keyOf = ({ key, property = key, computed }) => (computed ? property.value : (property.name ?? property.value));

/** Calls `check(node, module, names)` for each import and re-export. `names` leaves out types; "*" is the whole module. */
function onImports(context, check) {
  const visit = (node) => {
    const written = node.source?.value;
    if (typeof written !== "string") return;
    const file = path.resolve(path.dirname(context.filename), written.replace(/\.js$/, ".ts"));
    const isType = ({ importKind, exportKind }) => (importKind ?? exportKind) === "type";
    const nameOf = (one) => (one.type === "ExportSpecifier" ? one.local.name : (one.imported?.name ?? "*"));
    const names = node.specifiers?.filter((one) => !isType(one)).map(nameOf) ?? ["*"];
    check(node, written.startsWith(".") ? fromRoot(file) : written, isType(node) ? [] : names);
  };
  const kinds = ["ImportDeclaration", "ImportExpression", "ExportNamedDeclaration", "ExportAllDeclaration"];
  return Object.fromEntries(kinds.map((kind) => [kind, visit]));
}

/** Calls `report` for `object.name`, `object["name"]` and `const { name } = object`. */
function onPropertyRead(name, report) {
  return { "MemberExpression, ObjectPattern > Property": (node) => keyOf(node) === name && report(node) };
}

/** `create` gets the context and a function that reports a node. */
function rule(message, create) {
  return {
    meta: { type: "problem", schema: [], messages: { message } },
    create: (context) => create(context, (node, data) => context.report({ node, messageId: "message", data })),
  };
}

const AUTHORIZED = 'TSTypeReference:matches([typeName.name="Authorized"], [typeName.right.name="Authorized"])';
/** The places where a type is claimed and not checked, or gets a name under which this rule would miss it. */
const UNCHECKED = [
  ":matches(TSAsExpression, TSTypeAssertion) > .typeAnnotation",
  ":matches(CallExpression, NewExpression) > .typeArguments",
  "TSTypeAliasDeclaration > :not(TSFunctionType, TSTypeLiteral).typeAnnotation",
  "TSTypePredicate",
  "VariableDeclarator[definite=true]",
  "[declare=true]",
];

const rules = {
  "no-cast": rule("Only pipeline.ts may make an `Authorized` value. Submit an operation.", (_context, report) => ({
    [UNCHECKED.flatMap((place) => [`${place} ${AUTHORIZED}`, `${place}:matches(${AUTHORIZED})`]).join(", ")]: report,
    'ImportSpecifier[imported.name="Authorized"][local.name!="Authorized"]': report,
  })),

  "no-perform": rule("Only pipeline.ts may call an operation's `perform`. Use `submit`.", (_context, report) =>
    onPropertyRead("perform", report),
  ),

  "no-allowed-record": rule(
    'Only pipeline.ts may record "allowed" or "approved". Use `submit`.',
    (_context, report) => {
      const mayGrant = (value, isRecorded) => {
        if (value.type === "TSAsExpression") return mayGrant(value.expression, isRecorded);
        if (value.type === "ConditionalExpression")
          return mayGrant(value.consequent, isRecorded) || mayGrant(value.alternate, isRecorded);
        return value.type === "Literal" ? ["allowed", "approved"].includes(value.value) : isRecorded;
      };
      return {
        "ObjectExpression > Property"(node) {
          const { callee } = node.parent.parent;
          // An outcome that is computed could be anything, so it is refused where it goes straight to the log.
          if (keyOf(node) === "outcome" && mayGrant(node.value, callee?.property?.name === "record")) report(node);
        },
      };
    },
  ),

  "acting-imports": rule(
    "`{{name}}` of {{module}} acts. Only the files listed in lint/authority.js may import it.",
    (context, report) =>
      onImports(context, (node, module, names) => {
        const file = fromRoot(context.filename);
        const isFs = /^(?:node:)?fs(?:\/promises)?$/.test(module) && REQUEST_FOLDERS.some((at) => file.startsWith(at));
        const acting = isFs ? NODE_FS : ACTING_MODULES[module];
        if (!acting || acting.importers.includes(file)) return;
        const isHarmless = (name) => (isFs ? NODE_FS.harmless.test(name) : acting.harmless.includes(name));
        for (const name of names) if (!isHarmless(name)) report(node, { name, module });
      }),
  ),

  "gates-decide-nothing": rule("A gate only decodes and encodes. It may not {{what}}.", (context, report) => ({
    ...onImports(context, (node, module) => {
      if (DECIDING_MODULES.some((deciding) => module.startsWith(deciding))) report(node, { what: `import ${module}` });
    }),
    ...onPropertyRead("policy", (node) => report(node, { what: "read the policy" })),
    "ObjectExpression > Property": (node) => keyOf(node) === "effect" && report(node, { what: "make a decision" }),
  })),

  "no-gate-imports": rule("Gates call this code, so it may not import from them.", (context, report) =>
    onImports(context, (node, module) => module.startsWith("broker/monitor/gates/") && report(node)),
  ),
};

const errors = (...names) => Object.fromEntries(names.map((name) => [`authority/${name}`, "error"]));

export default [
  { plugins: { authority: { rules } } },
  { files: ["broker/**/*.ts"], ignores: [PIPELINE], rules: errors("no-cast", "no-perform", "no-allowed-record") },
  { files: ["broker/monitor/**/*.ts"], rules: errors("acting-imports") },
  { files: ["broker/monitor/gates/**/*.ts"], rules: errors("gates-decide-nothing") },
  { files: [`${FILES}/**/*.ts`, "broker/monitor/git/**/*.ts"], rules: errors("no-gate-imports") },
];
