// Makes the compiled code that start.cts loads with the bundles. It suits only the Node that made it.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setFlagsFromString } from "node:v8";
import { Script } from "node:vm";
import { train } from "./build-training.js";

/** Unless it is `eager`, V8 puts off each function until its first call, and leaves it out of the cache. */
function compiled(source: string, filename: string, eager: boolean): Buffer {
  if (eager) setFlagsFromString("--no-lazy");
  // Stack traces show the name that is in the cache.
  const script = new Script(source, { filename });
  setFlagsFromString("--lazy");
  return script.createCachedData();
}

function cache(bundle: string, eager: boolean): void {
  const folder = `${import.meta.dirname}/bundle/${bundle}`;
  const names = readdirSync(folder);
  for (const name of names) if (name.endsWith(".cache")) rmSync(`${folder}/${name}`);
  // start.cts takes the cache of main.js as the sign that all is done.
  for (const name of [...names.filter((one) => one.endsWith(".js") && one !== "main.js"), "main.js"]) {
    const file = `${folder}/${name}`;
    writeFileSync(`${file}.${process.versions.modules}.cache`, compiled(readFileSync(file, "latin1"), name, eager));
  }
}

cache("run", true);
cache("all", false);
train();
