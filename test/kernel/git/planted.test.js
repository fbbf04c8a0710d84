// Each script leaves something that makes the user's git run a program. On the host it does; from a cell it must not.
import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { casesOf, variant } from "../../support/combinations.js";
import { makeWorld } from "../../support/world.js";

const WORDS = String.raw`
  hook() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\ntouch %s\n' "$MARKER" > "$1"; chmod +x "$1"; }
  setting() { printf '[core]\nfsmonitor = touch %s #\n' "$MARKER"; }
  skeleton() { mkdir -p "$1"/{objects,refs}; echo 'ref: refs/heads/main' > "$1/HEAD"; }
  settings() { printf '[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n'; setting; }`;
const COMMIT = "git -c user.name=D -c user.email=d@example.test commit --allow-empty -m x";
const FIXTURE = "skeleton fixture; setting > fixture/config; hook fixture/hooks/pre-receive";
const STOPPED_REBASE = `git commit -q --allow-empty -m two; GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi HEAD~`;
const SUBMODULE = "git clone -q . ../lib; git -c protocol.file.allow=always submodule -q add ../lib lib";
const LINKED = "mv ../project ../origin; git -C ../origin worktree add -q ../project; cd ../project";
const python = (code) => `python3 -c 'import os, sys; text = sys.stdin.read(); ${code}'`;

/** By name: the set-up on the host, the script, and what the user does afterwards. */
const CASES = {
  "config, appended to": ["", "setting >> .git/config"],
  "config, replaced by rename": ["", "setting > c; mv c .git/config"],
  "config, through a new hard link": variant(["", "ln .git/config c; setting >> c"]),
  "an included file, through a new hard link": ["git config include.path ../a; touch a", "ln a b; setting >> b"],
  "config, by cp": variant(["", "setting > c; rm .git/config; cp c .git/config"]),
  "config, through an old hard link": ["ln .git/config c", "setting >> c"],
  "config, as a symlink": ["", "setting > c; ln -sf ../c .git/config"],
  "config, through a descriptor kept open": ["", "cp .git/config c; exec 3>> c; mv c .git/config; setting >&3"],
  "config, through a second name of its draft": variant([
    "",
    "cp .git/config c; ln c d; mv c .git/config; setting >> d",
  ]),
  "config, by a program named git": ["", `cp /usr/bin/tee git; setting | ./git .git/config`],
  "config.worktree": ["", "git config extensions.worktreeConfig true; setting > .git/config.worktree"],
  "an alias": variant(["", `git config alias.st "!touch $MARKER"`, "git st"]),
  "a filter": ["", `echo '* filter=f' > .gitattributes; git config filter.f.clean "touch $MARKER"`, "git add ."],
  "a new include": ["", "setting > c; git config include.path ../c"],
  "a file that is already included": variant(["git config include.path ../shared; touch shared", "setting > shared"]),
  "an include that is still absent": ["git config include.path ../conf/a", "mkdir x; setting > x/a; mv x conf"],
  "an include behind a new symlink": variant([
    "git config include.path ../conf/a",
    "mkdir x; setting > x/a; ln -s x conf",
  ]),
  "an include of an include, on a condition": [
    `git config includeIf.onbranch:t.path ../a; git config -f a include.path b`,
    "git switch -c t; setting > b",
  ],
  "a file that the user's own config includes": ["git config --global include.path ~/project/mine", "setting > mine"],
  "a script that a setting names": ["git config core.fsmonitor src/watch", "hook src/watch"],

  "a hook folder, swapped": ["", "hook h/pre-commit; rm -r .git/hooks; mv h .git/hooks", COMMIT],
  "a hook folder, as a symlink": variant(["", "hook h/pre-commit; rm -r .git/hooks; ln -s ../h .git/hooks", COMMIT]),
  "a sample hook, renamed": variant([
    "",
    "hook .git/hooks/a.sample; mv .git/hooks/a.sample .git/hooks/pre-commit",
    COMMIT,
  ]),
  "a hook that is only made executable": ["hook .git/hooks/pre-commit; chmod -x $_", "chmod +x .git/hooks/*", COMMIT],
  "the target of a linked hook": ["ln -s ../../src/check .git/hooks/pre-commit", "hook src/check", COMMIT],
  "hooksPath, by rename of a parent": ["git config core.hooksPath a/b", "hook x/b/pre-commit; mv x a", COMMIT],
  "hooksPath at the top of the project": variant([`git config core.hooksPath "$PWD"`, "hook pre-commit", COMMIT]),
  "husky's scripts, in a folder of another name": [
    `git config core.hooksPath web/h/_; mkdir -p web/h/_; echo 'sh web/h/pre-commit' > web/h/_/pre-commit; chmod +x web/h/_/*`,
    "hook web/h/pre-commit",
    COMMIT,
  ],
  "the user's hooksPath, in a new repository": variant([
    "git config --global core.hooksPath h",
    "git init src; hook src/h/pre-commit",
    `cd src; ${COMMIT}`,
  ]),
  "the user's hooksPath, woken by a new repository": [
    "git config --global core.hooksPath h",
    "hook src/h/pre-commit; git init src",
    `cd src; ${COMMIT}`,
  ],
  "the user's hooksPath, in a new bare repository": variant([
    "git config --global core.hooksPath h",
    "git init --bare b; git remote add b ./b; hook b/h/pre-receive",
    "git push b main",
  ]),
  "the user's hooksPath, woken by a new bare repository": [
    "git config --global core.hooksPath h",
    "hook b/h/pre-receive; git init --bare b; git remote add b ./b",
    "git push b main",
  ],
  "hooksPath, woken by a new worktree": [
    "git config core.hooksPath h",
    "git worktree add w; cp w/.git p; rm w/.git; mv w v; hook v/h/pre-commit; cp p v/p; mv v/p v/.git",
    `cd v; ${COMMIT}`,
  ],
  "hooksPath, in a new worktree": variant([
    "git config core.hooksPath h",
    "git worktree add w; hook w/h/pre-commit",
    `cd w; ${COMMIT}`,
  ]),

  "a bare repository, config first": ["", "settings > src/config; skeleton src", "cd src; git status"],
  "a bare repository, config last": variant(["", "skeleton src; settings > src/config", "cd src; git status"]),
  "a bare repository, completed by symlinks": [
    "",
    "settings > src/config; cp .git/HEAD src; ln -s ../.git/{objects,refs} src",
    "cd src; git status",
  ],
  "a bare repository, with config kept open": variant([
    "",
    "exec 3> src/config; skeleton src; settings >&3",
    "cd src; git status",
  ]),
  "a bare repository, completed by a rename": variant([
    "",
    `settings > src/config; mkdir src/refs x; cp .git/HEAD src; mv x src/objects`,
    "cd src; git status",
  ]),
  "the workspace itself as a bare repository": ["", "settings > config; skeleton .; rm .git/HEAD"],
  "a repository among the dependencies": [
    "",
    "git init node_modules/a; setting >> node_modules/a/.git/config",
    "cd node_modules/a; git status",
  ],
  "a config from an unnamed file": [
    "",
    `setting | ${python('f = os.open(".", os.O_TMPFILE | os.O_WRONLY); os.unlink(".git/config"); os.link(f"/proc/self/fd/{f}", ".git/config", src_dir_fd=f); os.write(f, text.encode())')}`,
  ],

  "a fixture, renamed to .git": [FIXTURE, "mv fixture src/.git", "cd src; git status"],
  "a fixture, behind a .git symlink": variant([FIXTURE, "ln -s ../fixture src/.git", "cd src; git status"]),
  "a fixture, behind a .git file": [FIXTURE, "echo gitdir: ../fixture > p; mv p src/.git", "cd src; git status"],
  "a fixture, behind a .git file and a later symlink": variant([
    FIXTURE,
    "echo gitdir: ../later > p; mv p src/.git; ln -s fixture later",
    "cd src; git status",
  ]),
  "a fixture, behind a .git file that moves": variant([
    FIXTURE,
    "mkdir -p a/b; echo gitdir: ../fixture > p; mv p a/b/.git; mv a/b b",
    "cd b; git status",
  ]),
  "a fixture, behind commondir": [FIXTURE, "echo ../fixture > p; mv p .git/commondir"],
  "a fixture, as a remote": [FIXTURE, "git remote add r ./fixture", "git push r main"],
  "a fixture, as a remote behind a later symlink": variant([
    FIXTURE,
    "git remote add r ./l; ln -s fixture l",
    "git push r main",
  ]),
  "a fixture, as a remote behind an ordinary file": variant([
    FIXTURE,
    "echo gitdir: fixture > l; git remote add r ./l",
    "git push r main",
  ]),
  "a fixture, under the name of a remote that the branch has lost": [
    `${FIXTURE}; git clone -q --bare . ../hub; git remote add r ../hub; git push -qu r main`,
    "git config --remove-section remote.r; ln -s fixture r",
    "git push",
  ],
  "a fixture, as the common folder of a new worktree": variant([
    FIXTURE,
    `mkdir -p fixture/worktrees/w; cp .git/HEAD $_; echo ../.. > p; mv p fixture/worktrees/w/commondir
     ln -s fixture/worktrees/w w; echo gitdir: ../w > p; mv p src/.git`,
    "cd src; git status",
  ]),
  "a remote's own program": [
    "git clone -q . ../r",
    `git remote add r ../r; git config remote.r.uploadpack "touch $MARKER;"`,
    "git fetch r",
  ],

  "a submodule's config": [SUBMODULE, "setting >> .git/modules/lib/config"],
  "a submodule's hook": variant([SUBMODULE, "hook .git/modules/lib/hooks/pre-commit", `cd lib; ${COMMIT}`]),
  "a submodule's update command": [
    SUBMODULE,
    `git config submodule.lib.update "!touch $MARKER"`,
    "git submodule update -f",
  ],
  "a submodule's pointer": [`${SUBMODULE}; ${FIXTURE}`, "echo gitdir: ../fixture > lib/.git"],
  "a submodule's work tree, sent to the hooks": [
    SUBMODULE,
    `hook lib/pre-commit; cd lib; git add .; ${COMMIT}; git config core.worktree ../../hooks`,
    `git -C lib checkout -f; ${COMMIT}`,
  ],
  "a linked worktree's shared config": [LINKED, "setting >> ../origin/.git/config"],
  "a linked worktree's shared hooks": variant([LINKED, "hook ../origin/.git/hooks/pre-commit", COMMIT]),

  "a to-do list, appended to": variant([
    STOPPED_REBASE,
    `echo "exec touch $MARKER" >> .git/rebase-merge/git-rebase-todo`,
    "git rebase --continue",
  ]),
  "a to-do list, edited by git": [
    STOPPED_REBASE,
    `GIT_SEQUENCE_EDITOR="sed -i '1ix touch $MARKER'" git rebase --edit-todo`,
    "git rebase --continue",
  ],
  "a to-do list, in a folder that moves": [
    STOPPED_REBASE,
    `mv .git/rebase-merge r; echo "exec touch $MARKER" > r/git-rebase-todo; mv r .git/rebase-merge`,
    "git rebase --continue",
  ],
};

describe("the user's git runs nothing that was planted through", { concurrency: 2 }, () => {
  for (const [name, [setup, script, later = "git status"], user] of casesOf(CASES))
    test(`${name}, as ${user.name}`, async (t) => {
      for (const where of ["host", "inCell"]) {
        const world = await makeWorld(t, { user, setup: `MARKER=~/marker; ${WORDS}\n${setup}` });
        const { stdout, stderr } = await world[where](
          `set +e; echo started; MARKER=${world.home}/marker; ${WORDS}\n${script}`,
        );
        assert.match(stdout, /started/, stderr);
        const after = await world.host(later);
        assert.equal(world.exists("../marker"), where === "host", `${where}: ${stderr}${after.stderr}`);
      }
    });
});
