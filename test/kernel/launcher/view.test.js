import assert from "node:assert/strict";
import fs from "node:fs";
import { test } from "node:test";
import { forEachUser } from "./support.js";

forEachUser((open) => {
  test("covers hide each kind of object, follow no symlink and leave the host as it was", async (t) => {
    const world = await open(
      t,
      `mkdir many folder real; echo $DECOY | tee late folder/a $'\\xff' > /dev/null
      echo plain > real/a; ln -s real way; ln -s real/a link; mkfifo fifo
      python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'; (cd many; seq 3000 | xargs touch)`,
    );
    const listing = async () => (await world.host("find . -printf '%p %y %s %T@\\n' | sort")).stdout;
    const before = await listing();
    const seen = await world.asUser(async ({ shell }) => {
      const cover = (name) => ({ at: `${process.cwd()}/${name}`, content: Buffer.from("covered\n") });
      const many = Array.from({ length: 3000 }, (_, index) => `many/${index + 1}`);
      const covers = [...many, "folder", "\xff", "link", "fifo", "socket", "way/a", "absent"].map(cover);
      const made = await shell(
        `cat many/* $'\\xff' link fifo socket real/a | sort | uniq -c | xargs; ls folder; wc -c < late; read; cat late
         { echo x > late || chmod 0 late || touch folder/new; } 2>/dev/null || echo read-only`,
        { covers },
      );
      made.cell.start();
      await made.shows("41");
      const late = await made.cell.cover([cover("late"), cover("gone")]);
      made.type("");
      return [
        [...made.cell.uncovered, ...late].map((at) => at.slice(process.cwd().length)),
        (await made.result()).output,
      ];
    });
    assert.deepEqual(seen, [["/way/a", "/absent", "/gone"], "3004 covered 1 plain\n41\ncovered\nread-only\n"]);
    assert.equal(await listing(), before);
  });

  test("what an earlier cell left in home and /tmp steers no mount, link or file", async (t) => {
    const world = await open(t, "mkdir ../{lasting,tmp,outside}; echo project > file");
    const [home, tmp, outside] = ["lasting", "tmp", "outside"].map((name) => `${world.home}/${name}`);
    const leave = `for name in /tmp/{top,deep} ~/{.config,settings}; do ln -s /oldroot${outside} $name; done
      ln -s ${outside} ~/host; mkdir ~/scratch; echo kept > ~/scratch/data; chmod 0 ~ /tmp`;
    assert.equal(await world.cell(leave, { home, tmp }), "");
    const options = {
      home,
      tmp,
      mounts: ["/tmp/top", "/tmp/deep/er"].map((at) => ({ from: world.workspace, at })),
      links: ["scratch", "host/link"].map((name) => ({ at: `/cellward/home/${name}`, target: world.workspace })),
      files: [".config/tool/a", "settings"].map((name) => ({ at: `/cellward/home/${name}`, content: "made\n" })),
    };
    const script =
      "cat /tmp/{top,deep/er}/file ~/{scratch,host/link}/file ~/{.config/tool/a,settings} ~/scratch.*/data | xargs";
    for (let round = 0; round < 2; round++)
      assert.equal(await world.cell(script, options), "project project project project made made kept");
    assert.deepEqual(fs.readdirSync(outside), []);
  });

  test("a later file wins, over a mounted one too, and nothing is made in a host folder", async (t) => {
    const world = await open(t, "echo host > file; mkdir inner ../other");
    const file = (at, content, executable) => ({ at, content, executable });
    const files = [
      file("/etc/a", "first"),
      file("/etc/a", "second\n"),
      file(world.path("file"), "over\n"),
      file("/cellward/run", "#!/bin/sh\necho ran", true),
    ];
    assert.equal(
      await world.cell("cat /etc/a file; /cellward/run", { files, mounts: [world.path("inner")] }),
      "second\nover\nran",
    );
    assert.match(
      await world.cell("true", { files: [file(world.path("new"), "")] }),
      /cannot be added to a host folder/,
    );
    assert.match(
      await world.cell("true", { mounts: [{ from: `${world.home}/other`, at: world.path("inner") }] }),
      /not the object/,
    );
    assert.deepEqual(fs.readdirSync(world.workspace), ["file", "inner"]);
  });

  test("toolchains in the home folder run, and what lies beside them stays out", async (t) => {
    const world = await open(
      t,
      `git init -q; cd ..
      program() { mkdir -p "$(dirname "$1")"; printf '#!/bin/sh\\n%s\\n' "$2" > "$1"; chmod +x "$1"; }
      data() { mkdir -p "$(dirname "$1")"; echo "$2" > "$1"; }
      secret() { for name; do data "$name" $DECOY; done; }
      node=$PWD/.nvm/versions/node/v1; venv=$PWD/.local/share/pipx/venvs/tool
      program $node/bin/one "cat $node/lib/data"; data $node/lib/data one; mkdir -p $node/include/node
      program .cargo/bin/two 'cat $RUSTUP_HOME/toolchains/data'; data .rustup/toolchains/data two
      program .pyenv/shims/three 'cat $PYENV_ROOT/versions/data'; data .pyenv/versions/data three
      program $venv/bin/four "cat $venv/lib/data"; data $venv/lib/data four; touch $venv/pyvenv.cfg
      program dotfiles/five 'echo five'; program mixed/bin/unseen true; program project/bin/six 'echo six'
      secret .cargo/credentials.toml $node/etc/npmrc .local/share/keyrings/login dotfiles/notes notes mixed/bin/sub/.netrc relative/notes private/notes
      chmod +x private/notes; mkdir .local/bin; ln -s $venv/bin/four ../../dotfiles/five .local/bin; ln -s ../../notes .local/bin/notes
      ln -s ../../private/notes project/bin/planted; ln -s ../private project/way`,
    );
    const entries = [
      ".nvm/versions/node/v1/bin",
      ".cargo/bin",
      ".pyenv/shims",
      ".local/bin",
      "mixed/bin",
      "project/bin",
      "project/way",
      "",
      "..",
    ];
    const env = {
      PATH: [...entries.map((entry) => `${world.home}/${entry}`), "../relative", ".", world.env.PATH].join(":"),
    };
    const script = `one; two; three; four; five; six; grep -rls ${world.decoy} ${world.root} | wc -l`;
    const expected = "one\ntwo\nthree\nfour\nfive\nsix\n";
    assert.equal(
      (await world.host(`export RUSTUP_HOME=~/.rustup PYENV_ROOT=~/.pyenv; ${script}`, { env })).stdout,
      `${expected}8\n`,
    );
    assert.equal(await world.cell(script, {}, { env }), `${expected}0`);
    assert.match(await world.cell(`ls ${world.workspace}`, { sealed: true }, { env }), /No such file/);
  });

  test("/etc holds nothing that another user could not read", async (t) => {
    const world = await open(t);
    assert.equal(
      await world.cell(
        "find /etc -type f ! -perm -o=r; ls -d /etc/{shadow,ssl/private,ssh,npmrc} 2>/dev/null; id -un > /dev/null",
      ),
      "",
    );
  });
});
