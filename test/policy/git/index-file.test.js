import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { withoutSizes } from "../../../dist/policy/git/index-file.js";
import { makeWorld } from "../../support/world.js";

const withoutLinkSizes = (index) => withoutSizes(index, (name) => name === "link");

for (const format of ["sha1", "sha256"])
  for (const version of [2, 4])
    test(`git accepts a ${format} index of version ${version} without the size of one entry`, async (t) => {
      const setup = `git init -q --object-format=${format}; echo abc > file; ln -s file link; touch -hd @5 file link
        git add .; git update-index --index-version ${version}`;
      const world = await makeWorld(t, { setup, repository: false });
      const index = fs.readFileSync(world.path(".git/index"));
      world.write(".git/index", withoutLinkSizes(index));
      const { code, stdout } = await world.host(
        "git ls-files --debug | grep -o 'size: [0-9]*'; git fsck; git diff --quiet",
      );
      assert.deepEqual([code, stdout], [0, "size: 4\nsize: 0\n"]);
      for (const length of [0, 11, index.length - 1])
        assert.equal(withoutLinkSizes(index.subarray(0, length)), undefined);
    });
