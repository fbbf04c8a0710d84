// The real gh uses the user's login through a placeholder.
import assert from "node:assert/strict";
import { test } from "node:test";
import { makeWorld } from "../../support/world.js";
import { passed } from "../egress/servers.js";
import { startForge, withAnswers } from "./forge.js";

const QUERY = "gh api graphql -f query='query { viewer { login } }' --jq .data.viewer.login";
const MUTATION = "gh api graphql -f query='mutation { addStar(input: {starrableId: 1}) { clientMutationId } }'";

async function withForge(t, setup = "") {
  const world = await makeWorld(t, { setup: `mkdir -p ~/.config/gh ~/bin\n${setup}` });
  return { world, forge: await startForge(t, world, { "/": `dev:${world.decoy}` }) };
}

test("with the group, queries ask once for the login, a mutation asks each time, and other writes stay closed", async (t) => {
  const hosts = String.raw`github.com:\n    user: dev\n    oauth_token: %s\n    git_protocol: ssh\n`;
  const { world, forge } = await withForge(t, `printf '${hosts}' $DECOY > ~/.config/gh/hosts.yml`);
  passed(await world.host(`git clone -q --bare . ${forge.root}/org/private.git`));
  assert.equal(passed(await world.host(QUERY, { env: forge.hostEnv })), "dev\n");

  const script = `${QUERY} & ${QUERY}; wait; gh config get -h github.com git_protocol; gh api user --jq .echo; gh auth token
    git -c credential.helper='!gh auth git-credential' ls-remote https://github.com/org/private.git HEAD
    ${MUTATION}; ! gh api gists -f description=x; cat ~/.config/gh/hosts.yml`;
  const result = await withAnswers(world, script, { flags: forge.policy('groups = ["github"]') });
  assert.match(passed(result), /^dev\ndev\nssh\ntoken (cellward-placeholder-\w+)\n\1\n\w+\tHEAD\n.*"done":true/);
  assert.equal(result.asked.length, 2, result.stderr);
  assert.match(result.asked[0], /api.github.com.*graphql.* with your login from gh for github.com, .*rest of the run/);
  assert.match(result.stderr, /\| .*mutation \{ addStar[^]*network\/write/);
  assert.ok(!forge.seen.some(({ url }) => url === "/gists"));
  assert.ok(![result.stdout, result.stderr].some((text) => text.includes(world.decoy)));
});

test("the keyring is asked only once its login is allowed, and a variable's token works at its own host alone", async (t) => {
  // It stands in for a gh whose keyring holds the token, and leaves all else to the real one.
  const setup = String.raw`printf 'forge.test:\n    user: dev\n' > ~/.config/gh/hosts.yml; echo $DECOY > ~/keyring
    printf '#!/bin/sh\n[ "$1 $2" = "auth token" ] || exec /usr/bin/gh "$@"\necho "$@" $GH_TOKEN >> ~/calls; cat ~/keyring' > ~/bin/gh
    chmod +x ~/bin/gh`;
  const { world, forge } = await withForge(t, setup);
  const env = { PATH: `${world.home}/bin:${world.env.PATH}`, GH_TOKEN: world.decoy };
  const allow = 'allow = ["*.test", "api.github.com"]';

  const anonymous = `gh api --hostname forge.test public --jq .echo; ! gh api --hostname github.com user`;
  const alone = await world.inCell(anonymous, { flags: forge.policy(allow), env });
  assert.match(passed(alone), /^anonymous\n/);
  assert.match(alone.stderr, /go without your login from \$GH_TOKEN: nobody has approved it/);
  assert.doesNotMatch(alone.stderr, /do not get/);
  assert.ok(!world.exists("../calls"));

  const script = `for _ in 1 2; do ${QUERY} --hostname forge.test; done; ${QUERY} --hostname github.com
    curl -sS -H "Authorization: token $GH_TOKEN" https://forge.test/api/v3/public; env`;
  const output = passed(await world.inCell(script, { flags: forge.policy(`${allow}\nlift.login = ["*"]`), env }));
  assert.match(output, /^dev\ndev\ndev\n\{"echo":"anonymous"\}/);
  assert.ok(!output.includes(world.decoy));
  assert.equal(world.read("../calls"), "auth token --hostname=forge.test\n");
});
