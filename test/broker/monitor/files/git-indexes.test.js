import assert from "node:assert/strict";
import { test } from "node:test";
import { GitIndexes } from "../../../../dist/broker/monitor/files/survey/git-indexes.js";
import { makeWorld } from "../../../support/world.js";

const FILES =
  ".env a/.env a/b/c/.env a/b/loose.env inner/.env inner/x/.env inner/x/loose.env linked/a/.env objects/.env";

test("one pass finds the index that each file's own look-up finds, and the next pass sees a change", async (t) => {
  const world = await makeWorld(t, {
    setup: `
      mkdir -p a/b/c inner/x objects; touch .env a/.env a/b/c/.env a/b/loose.env inner/{,x/,x/loose}.env objects/.env
      git add -f .env a/.env a/b/c/.env inner/.env objects/.env; git commit -qm files; git worktree add -q linked
      git init -q inner; git -C inner add -f x/.env`,
  });
  const indexes = new GitIndexes();
  const lookUp = () =>
    FILES.split(" ").map((name) => indexes.thatLists(world.path(name))?.repository.workTree.slice(world.home.length));
  const inOnePass = () => {
    let found;
    indexes.inOnePass(() => (found = lookUp()));
    assert.deepEqual(found, lookUp());
    return found;
  };
  const [top, inner, linked, none] = ["/project", "/project/inner", "/project/linked", undefined];
  assert.deepEqual(inOnePass(), [top, top, top, none, none, inner, none, linked, top]);
  await world.host("git rm -q --cached .env; git init -q a/b; git -C a/b add -f loose.env");
  assert.deepEqual(inOnePass(), [none, top, none, "/project/a/b", none, inner, none, linked, top]);
});
