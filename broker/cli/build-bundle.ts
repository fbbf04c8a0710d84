// Makes the bundles that start.cts loads.
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import path from "node:path";
import { fileURLToPath } from "node:url";
import { build, type OnLoadResult, type Plugin } from "esbuild";
import { partOf } from "./build-part.js";

const FOLDER = import.meta.dirname;
const SOURCES = path.join(FOLDER, "../../../broker/cli");

/**
 * Each module's `import.meta` still names its transpiled file. It is read from its source, since each
 * transpiled file has its own copy of the helpers for `using`. Unwanted commands are left empty.
 */
function modules(commands: RegExp): Plugin {
  function load(name: string): OnLoadResult | undefined {
    const source = path.join(SOURCES, name.replace(/js$/, "ts"));
    if (name.startsWith("commands/") && !commands.test(name)) return { contents: "" };
    if (!existsSync(source)) return undefined;
    const contents = readFileSync(source, "utf8").replace(/^#!.*/, "");
    return { contents: contents.replaceAll("import.meta", `placeOf(${JSON.stringify(name)})`), loader: "ts" };
  }
  return {
    name: "modules",
    setup: (bundler) => bundler.onLoad({ filter: /\.js$/ }, (file) => load(path.relative(FOLDER, file.path))),
  };
}

/** Takes these packages into the bundle. Node would have to find and compile a hundred files at each start. */
const including = (filter: RegExp): Plugin => ({
  name: "including",
  setup: (bundler) =>
    bundler.onResolve({ filter }, (name) => ({ path: fileURLToPath(import.meta.resolve(name.path)) })),
});

const CLIENT = `${FOLDER}/commands/run.js`;
const MONITOR = path.join(FOLDER, "../monitor/control/host.js");

/**
 * esbuild makes a part for each set of importers, which would be sixty on the way to a cell. With this, whatever is
 * imported on demand first imports all that is loaded by then anyway, so the client is one part and the monitor another.
 */
const fewParts: Plugin = {
  name: "few parts",
  setup(bundler) {
    bundler.onResolve({ filter: /^\./ }, ({ kind, importer, resolveDir, path: name }) => {
      if (kind !== "dynamic-import" || name.startsWith("./commands/")) return undefined;
      const inClient = importer.startsWith(FOLDER) || importer.endsWith("/relay.js");
      return { path: path.join(resolveDir, name), namespace: inClient ? "client" : "monitor" };
    });
    for (const [namespace, before] of Object.entries({ client: [CLIENT], monitor: [CLIENT, MONITOR] }))
      bundler.onLoad({ filter: /./, namespace }, (file) => ({
        contents: [
          ...before.map((one) => `import ${JSON.stringify(one)};`),
          `export * from ${JSON.stringify(file.path)};`,
        ].join(""),
        resolveDir: FOLDER,
      }));
  },
};

/** A bundle holds copies of other packages, whose notices must go along. */
function licencesOf(inputs: readonly string[]): string {
  const packages = new Set(inputs.flatMap((file) => /^.*node_modules\/[^/]+/.exec(file) ?? []));
  return [...packages]
    .map((folder) => {
      const file = readdirSync(folder).find((name) => /^licen[cs]e/i.test(name)) ?? "LICENSE";
      return `${path.basename(folder)}\n\n${readFileSync(`${folder}/${file}`, "utf8")}`;
    })
    .join("\n\n");
}

async function bundle(name: string, commands: RegExp, inParts: boolean, plugins: Plugin[]): Promise<void> {
  const outdir = `${FOLDER}/bundle/${name}`;
  const { outputFiles, metafile } = await build({
    entryPoints: [`${FOLDER}/main.js`],
    outdir,
    write: false,
    metafile: true,
    logLevel: "error",
    plugins: [...plugins, modules(commands)],
    bundle: true,
    splitting: inParts,
    packages: "external",
    platform: "node",
    target: "node20",
    // In one file of ES modules every package would be loaded at the top. Only those can be split, though.
    format: inParts ? "esm" : "cjs",
  });
  rmSync(outdir, { recursive: true, force: true });
  mkdirSync(outdir, { recursive: true });
  writeFileSync(`${outdir}/LICENSES`, licencesOf(Object.keys(metafile.inputs)));
  for (const file of outputFiles) {
    const imports = metafile.outputs[path.relative(".", file.path)]?.imports ?? [];
    const statements = imports.filter(({ kind }) => kind === "import-statement");
    writeFileSync(file.path, await partOf(file.text, statements.length));
  }
}

// `run` also holds `agent` and the monitor program. It is split where a module is imported on demand, so that a daemon's client
// loads nothing of the monitor.
await bundle("run", /\/(run|agent)\.js$/, true, [
  fewParts,
  including(/^(better-sqlite3|zod|yaml|toml-eslint-parser|eslint-visitor-keys|fastest-levenshtein|ipaddr\.js)$/),
]);
await bundle("all", /./, false, [including(/^better-sqlite3$/)]);
