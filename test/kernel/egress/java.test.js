import assert from "node:assert/strict";
import { createHash, X509Certificate } from "node:crypto";
import fs from "node:fs";
import { test } from "node:test";
import { ALL_COMBINATIONS } from "../../support/combinations.js";
import { makeWorld, USERS } from "../../support/world.js";
import { passed, privateCa, webServer } from "./servers.js";

const slow = { skip: !ALL_COMBINATIONS };
const fakeJdk = (home) =>
  `mkdir -p ${home}/{bin,lib/security}; touch ${home}/{bin/java,lib/modules}; echo own > ${home}/lib/security/cacerts`;

test("each JDK's roots are covered in a command's cell, but not in the workspace", async (t) => {
  const setup = `${["~/sdk/21", "~/other/17", "jdk"].map(fakeJdk).join("\n")}
    mkdir ~/maven ~/maven/{bin,boot,conf,conf/logging}; echo "$DECOY" > ~/maven/conf/private.xml`;
  const world = await makeWorld(t, { setup });
  const ca = await privateCa(world);
  const { home, workspace } = world;
  const env = {
    PATH: `${world.env.PATH}:${home}/sdk/21/bin:${workspace}/jdk/bin:${home}/maven/bin`,
    JAVA_HOME: `${home}/other/17`,
  };
  const script = `for jdk in ${home}/sdk/21 "$JAVA_HOME" jdk; do base64 -w0 $jdk/lib/security/cacerts; echo; done; cd ${home}/maven; echo * conf/*`;
  const read = async (flags) => passed(await world.inCell(script, { env, flags })).split("\n");
  const own = btoa("own\n");

  const [onPath, named, inWorkspace, maven] = await read(
    world.policy(`[network]\nallow = ["localhost:1"]\nca = ["${ca.file}"]`),
  );
  assert.deepEqual([named, inWorkspace, maven], [onPath, own, "bin boot conf conf/logging"]);
  const authority = fs.readFileSync(`${home}/.local/state/cellward/authority-v1.pem`);
  for (const pem of [authority, fs.readFileSync(ca.file)])
    assert.ok(Buffer.from(onPath, "base64").includes(new X509Certificate(pem).raw));
  // With no rule too, since a person can open a host at any time.
  assert.ok(Buffer.from((await read([]))[0], "base64").includes(new X509Certificate(authority).raw));
});

const pom = (name, more = "") =>
  `<project><modelVersion>4.0.0</modelVersion><groupId>g</groupId><artifactId>${name}</artifactId><version>1</version><packaging>pom</packaging>${more}</project>`;

for (const user of USERS)
  test(`Java, Maven and Gradle fetch over TLS through the proxy, as ${user.name}`, slow, async (t) => {
    const world = await makeWorld(t, { user });
    const ca = await privateCa(world);
    const files = new Map(["parent", "dep"].map((name) => [`/g/${name}/1/${name}-1.pom`, pom(name)]));
    for (const [name, text] of [...files]) files.set(`${name}.sha1`, createHash("sha1").update(text).digest("hex"));
    const answer = ({ url }, response) => response.writeHead(files.has(url) ? 200 : 404).end(files.get(url));
    const server = await webServer(t, { tls: ca.tls, answer });
    world.write(
      "Get.java",
      "class Get { public static void main(String[] a) throws Exception { java.net.URI.create(a[0]).toURL().openStream().transferTo(System.out); } }",
    );
    const parent = "<parent><groupId>g</groupId><artifactId>parent</artifactId><version>1</version></parent>";
    world.write(
      "pom.xml",
      pom(
        "app",
        `${parent}<repositories><repository><id>central</id><url>${server.url}</url></repository></repositories>`,
      ),
    );
    world.write("settings.gradle", "");
    world.write(
      "build.gradle",
      `repositories { maven { url = "${server.url}" } }
      configurations { wanted }
      dependencies { wanted "g:dep:1@pom" }
      task fetch { doLast { println configurations.wanted.singleFile.name } }`,
    );
    const get = `java Get.java ${server.url}/g/dep/1/dep-1.pom`;
    assert.match((await world.host(get)).stderr, /PKIX path building failed/);

    const flags = world.policy(`[network]\nallow = ["${server.authority}"]\nca = ["${ca.file}"]`);
    const script = `${get} 2>&1; echo; mvn -B -q validate >&2; ls ~/.m2/repository/g; gradle --no-daemon -q fetch`;
    assert.equal(passed(await world.inCell(script, { flags })), `${pom("dep")}\nparent\ndep-1.pom\n`);
  });
