// The user's git settings give the same answers in a cell as outside.
import assert from "node:assert/strict";
import { test } from "node:test";
import { AS_ORDINARY } from "../../support/combinations.js";
import { makeWorld, USERS } from "../../support/world.js";

const SETTINGS = String.raw`
  program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\n%s\n' "$2" > "$1"; chmod +x "$1"; }
  cd; mkdir -p .config/git dotfiles
  cat > dotfiles/gitconfig <<'END'
[user]
	name = "Zoë \"Z\" Ng"
	email = home@example.test
[include]
	path = ~/absent
[includeIf "gitdir:~/project/inner/"]
	path = ~/inner
[includeIf "onbranch:release"]
	path = ~/release
[core]
	hooksPath = ~/.hooks/
	excludesFile = ~/.ignored
[commit]
	template = ~/template
[alias]
	hello = !~/scripts/hello
	lg = log --format='%s %an'
[pull]
	rebase
END
  ln -s dotfiles/gitconfig .gitconfig
  printf '[user]\nemail = inner@example.test\n' > inner; printf '[user]\nemail = release@example.test\n' > release
  printf 'notes.md' > .ignored; echo '*.txt whitespace' > .config/git/attributes; echo 'from the template' > template
  program scripts/hello 'echo hello'; program bin/scan '! git diff --cached | grep -q FORBIDDEN'
  program .hooks/pre-commit '. "$(dirname "$0")/lib/shared.sh"; $HOME/bin/scan'
  mkdir .hooks/lib; echo 'echo hook ran >&2' > .hooks/lib/shared.sh
  cd project; git config --local --remove-section user; echo private > notes.md`;

const DAY = `exec 2>&1
  git hello; git config --type=bool pull.rebase; git config user.email; git check-attr whitespace b.txt
  git init -q inner; git -C inner config user.email; rm -rf inner
  HOME=/tmp git config user.email || GIT_CONFIG_GLOBAL=/dev/null git config user.email || GIT_CONFIG_NOSYSTEM=1 git hello
  git switch -qc release; git config user.email
  echo FORBIDDEN > b.txt; git add -A; git commit -qm stopped || echo stopped
  echo fine > b.txt; git add -A; GIT_EDITOR='sed -i s/from/after/' git commit -q; git lg -1; git ls-files`;

for (const user of USERS)
  test(`includes, ignores, attributes, aliases and hooks apply, as ${user.name}`, async (t) => {
    const [outside, inside] = await Promise.all([0, 1].map(() => makeWorld(t, { user, setup: SETTINGS })));
    const env = (world) => ({ PATH: `${world.home}/bin:${world.env.PATH}` });
    const expected = (await outside.host(DAY, { env: env(outside) })).stdout;
    assert.match(
      expected,
      /inner@example.test\nhello\nrelease@example.test\nhook ran\nstopped\nhook ran\nafter the template Zoë "Z" Ng\nREADME.md\nb.txt\nsrc/,
    );
    // With a hidden file, the cell's git has ignore and attribute files of Cellward's own.
    if (user === USERS[0]) inside.write(".env", `API_KEY=${inside.decoy}\n`);
    assert.equal((await inside.inCell(DAY, { env: env(inside) })).stdout, expected);
  });

for (const user of AS_ORDINARY)
  test(`settings apply by way of symlinks, dots and a .git folder, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, {
      user,
      setup: String.raw`cd; ln -s home ../link; ln -s project work; mkdir -p dotfiles/.git/hooks .config other/{bin,conf}
        echo '<a>private notes</a>' | tee .config/notes > other/conf/settings.xml; ln -s ~/.config dotfiles/.git/hooks/all
        echo 'echo hook ran' > dotfiles/.git/hooks/pre-commit; chmod +x dotfiles/.git/hooks/pre-commit; echo notes > ignored
        printf '[core]\nhooksPath = ~/dotfiles/.git/hooks\nexcludesFile = ~/dotfiles/../ignored\n' > one
        printf '[alias]\npwd = !echo alias ran\n' > two; printf '[commit]\ntemplate = ~/template\n' > project/three
        printf '[includeIf "gitdir:~/%s/"]\npath = %s\n' project one work two project project/three > .gitconfig
        touch template attributes; git -C project config core.attributesFile ~/attributes
        mkdir project/bin; cp /bin/true other/bin/mvn; ln -s ~/other/bin/mvn project/bin/mvn`,
    });
    const env = { HOME: `${world.root}/link/`, PATH: `${world.workspace}/bin:${world.env.PATH}` };
    const script = "git pwd; git check-ignore notes; git hook run pre-commit 2>&1";
    const { code, stdout, stderr } = await world.inCell(`${script}; ! grep -Rl 'private notes' /cellward/settings`, {
      env,
    });
    assert.equal(stdout, "alias ran\nnotes\nhook ran\n", stderr);
    assert.equal(code, 0);
    assert.match(stderr, /cells do not get ~\/dotfiles\/.git\/hooks\/all, since that folder holds your other settings/);
    assert.match(
      stderr,
      /goes without ~\/template, which \S+\/three names[^]*without \S+\/attributes, which \S+\/.git\/config/,
    );
  });

for (const user of AS_ORDINARY)
  test(`hooks run in the cell, and bring no other file along, as ${user.name}`, async (t) => {
    const world = await makeWorld(t, {
      user,
      setup: String.raw`cd; mkdir -p .config/git .ssh; echo "$DECOY" | tee notes .ssh/key .config/git/credentials > /dev/null
        printf '#!/bin/sh\ncat %s/notes ~/notes; touch %s/ran\n' $HOME $HOME > .config/git/post-commit; chmod +x .config/git/post-commit
        ln -s ../../.ssh .config/git/keys
        printf '[core]\nhooksPath = ~/.config/git\n[sendemail]\nsmtpPass = hunter22\n' > .config/git/config`,
    });
    const script = "git commit -q --allow-empty -m one; git config --global a.b c; grep -Rh '' /cellward/settings/";
    const { stdout, stderr, code } = await world.inCell(script);
    assert.equal(code, 0, stderr);
    assert.match(stderr, /notes: No such file/);
    assert.doesNotMatch(stdout + stderr, new RegExp(`${world.decoy}|hunter22`));
    assert.ok(!world.exists("../ran"));
    assert.match((await world.host("git commit -q --allow-empty -m two")).stderr, new RegExp(world.decoy));

    assert.equal((await world.inCell("git config a.b; git config sendemail.smtpPass | wc -c")).stdout, "c\n33\n");

    await world.host("git config --global core.hooksPath '~/.config'");
    const wide = await world.inCell("grep -Rh '' /cellward/settings/");
    assert.match(wide.stderr, /cells do not get ~\/.config, since that folder holds your other settings too/);
    assert.doesNotMatch(wide.stdout, /notes/);
  });

test("a hook says which file it misses, an LFS push uploads, and an alias protects only what it runs", async (t) => {
  const world = await makeWorld(t, {
    setup: String.raw`git lfs install --skip-repo; mkdir ~/.hooks; echo WORD > ~/.forbidden; echo {} | tee package.json f > run.sh
      printf '#!/bin/sh\n[ -f "$HOME/.forbidden" ] || exit 0\n! git diff --cached | grep -qf ~/.forbidden\n' > ~/.hooks/pre-commit
      chmod +x ~/.hooks/*; git init -q --bare remote.git; echo remote.git > .gitignore; git remote add origin $PWD/remote.git
      git config --global core.hooksPath ~/.hooks; git config --global hooks.secretScan strict
      git config --global alias.one '!f() { git add package.json && vim README.md; }; f'
      git config --global alias.two '!cat run.sh | sh'`,
  });
  const { stdout, stderr } = await world.inCell(`git config hooks.secretScan
    for name in package.json README.md f run.sh; do (echo >> $name) 2> /dev/null || echo $name; done
    git lfs track '*.bin' > /dev/null; seq 9 > a.bin; git add -A; git commit -qm one; git push -q origin main &> /dev/null
    ! touch ~/.hooks/new`);
  assert.equal(stdout, "strict\nrun.sh\n");
  assert.match(stderr, /this hook names \$HOME\/.forbidden, which is not in the cell/);
  assert.match(stderr, /read-only copy of your settings.\n.*run the command outside the cell/);
  assert.equal((await world.host("find remote.git/lfs/objects -type f | wc -l")).stdout, "1\n");

  const flags = world.policy('[files]\nread = ["~/.forbidden"]');
  const granted = await world.inCell("echo WORD > b.txt; git add b.txt; git commit -qm two || echo stopped", { flags });
  assert.equal(granted.stdout, "stopped\n");
  assert.doesNotMatch(granted.stderr, /this hook names/);
});
