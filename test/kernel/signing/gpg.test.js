import assert from "node:assert/strict";
import { test } from "node:test";
import { ALL_COMBINATIONS, AS_ORDINARY } from "../../support/combinations.js";
import { allowing, gpgWorld, HELPERS, must, verdicts } from "./keys.js";

const SLOW = { skip: !ALL_COMBINATIONS };
const DEV = "Dev <dev@example.test>";

for (const user of AS_ORDINARY)
  test(`GPG signs with the user's key and verifies in the cell, which gets no secret, as ${user.name}`, async (t) => {
    const world = await gpgWorld(t, {
      user,
      setup: `git init -q named; git config --global includeIf.gitdir:~/project/named/.path named
        git config -f ~/named user.signingKey "$(gpg --with-colons -k other@ | awk -F: '/^fpr/ { print $10 }')!"
        git init -q renamed; git -C renamed config user.name Other; git -C renamed config user.email other@example.test`,
    });
    const secrets = `gpg --homedir ${world.env.GNUPGHOME} --batch --export-secret-keys 2>/dev/null | wc -c`;
    assert.ok(Number(await must(world.host(secrets))) > 0);
    const run = await world.inCell(
      `${HELPERS}
      commit one; git tag -m release v1; commit two -C named; commit steered -C renamed
      git tag -u other@example.test -m chosen v2 || echo "failed: chosen"
      echo 'any text' | $(git config gpg.openpgp.program) --status-fd=2 -bsau '${DEV}' || echo "failed: text"
      git verify-commit HEAD 2>/dev/null; git tag -v v1 >/dev/null 2>&1; git log -1 --format='%G? %GT %GS'
      git cat-file commit HEAD | sed s/^one/forged/ | git hash-object -wt commit --stdin | xargs git log -1 --format=%G?
      ring="gpg --batch --no-autostart --homedir /dev/shm/.cellward-gnupg --with-colons"
      $ring --list-keys | grep -c ^pub; find /dev/shm /tmp ~ -name '*.key' -o -type s | wc -l; ${secrets}`,
      allowing(world),
    );
    assert.deepEqual(
      run.stdout.trim().split("\n"),
      ["failed: steered", "failed: chosen", "failed: text", `G ultimate ${DEV}`, "B", "1", "0", "0"],
      run.stderr,
    );
    assert.match(run.stderr, /signing\/steerable[^]*signing\/key[^]*signing\/object/);
    assert.deepEqual(await verdicts(world), [`one G ${DEV}`]);
    assert.deepEqual(await verdicts(world, 1, "named"), ["two G Other <other@example.test>"]);
    await must(world.host("git tag -v v1"));
  });

test("pinentry gets no terminal, and gpg does not run with a program or settings that a cell can change", async (t) => {
  const world = await gpgWorld(t, {
    setup: `echo s2k-count 65536 > ~/keyring/gpg-agent.conf; gpgconf --reload gpg-agent
      gpg -q --batch --pinentry-mode loopback --passphrase word --quick-generate-key locked ed25519 sign
      git config --global user.signingKey locked
      printf '#!/bin/sh\\necho OK\\nwhile read -r line; do echo "$line" >> %s; case $line in GETPIN) echo D word;; esac; echo OK; done\\n' ~/told > ~/pinentry
      chmod +x ~/pinentry; echo pinentry-program ~/pinentry >> ~/keyring/gpg-agent.conf; gpgconf --reload gpg-agent`,
  });
  const options = { ...allowing(world), env: { GPG_TTY: "/dev/pts/99" } };
  await must(world.inCell("git commit -q --allow-empty -m one", options));
  assert.deepEqual(await verdicts(world), ["one G locked"]);
  assert.deepEqual(world.read("../told").match(/ttyname=.*/g), ["ttyname=/dev/null"]);

  const changeable = {
    pinentry: "mv ~/pinentry .; ln -s $PWD/pinentry ~/pinentry",
    "keyring/gpg.conf": "rm ~/keyring/gpg-agent.conf; touch gpg.conf; ln -s $PWD/gpg.conf ~/keyring/gpg.conf",
  };
  for (const [name, change] of Object.entries(changeable)) {
    await must(world.host(change));
    const run = await world.inCell(`${HELPERS}\ncommit two; git log -1 --format=%G?`, options);
    assert.equal(run.stdout, "failed: two\nE\n");
    assert.ok(run.stderr.includes(`${name} is where a cell could change it`), run.stderr);
  }
});

test("a command with a keyring of its own signs and verifies with that, and nobody is asked", SLOW, async (t) => {
  const world = await gpgWorld(t);
  const script = `export GNUPGHOME=$(mktemp -d); gpg -q --batch --passphrase '' --quick-generate-key '${DEV}' ed25519 sign
    git commit -q --allow-empty -m own; git log -1 --format=%G?`;
  assert.equal(await must(world.inCell(script)), "G");
  assert.deepEqual(await verdicts(world), ["own E"]);
});

test("gpgsm signs with an X.509 certificate", SLOW, async (t) => {
  const world = await gpgWorld(t, {
    setup: `printf '%s\\n' 'Key-Type: RSA' 'Key-Length: 2048' 'Key-Usage: sign, cert' 'Serial: random' 'Name-DN: CN=Dev' \\
        'Name-Email: dev@example.test' %no-protection > ~/request
      echo | gpgsm --batch --pinentry-mode loopback --passphrase-fd 0 --generate-key ~/request | gpgsm --import
      echo disable-crl-checks > ~/keyring/gpgsm.conf
      echo "$(gpgsm --with-colons --list-keys | awk -F: '/^fpr/ { print $10; exit }') S relax" > ~/keyring/trustlist.txt
      gpgconf --reload gpg-agent; git config --global gpg.format x509; git config --global user.signingKey dev@example.test`,
  });
  await must(world.inCell("git commit -q --allow-empty -m one", allowing(world)));
  assert.deepEqual(await verdicts(world), ["one G /CN=Dev"]);
});
