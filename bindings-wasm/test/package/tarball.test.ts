import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { dirname, join } from "node:path";
import { after, before, describe, it } from "node:test";
import { manual } from "../docs/pages.ts";
import { CHECKOUT, Consumer, run } from "./consumer.ts";

describe("the packed tarball", { concurrency: true }, () => {
  let consumer: Consumer;

  before(async () => {
    consumer = await Consumer.create();
    const { stdout } = await run("./x", ["pack", "npm"], { cwd: CHECKOUT });
    await consumer.install(join(CHECKOUT, stdout.trim()));
  });
  after(() => consumer.remove());

  it("runs the README's first example on Node", () => consumer.checkReadmeExample("node"));
  it("runs the README's first example on Bun", () => consumer.checkReadmeExample("bun"));
  it("has every file that its manual links to", async () => {
    const installed = join(consumer.folder, "node_modules/restitch");
    const linked = (await manual()).flatMap(({ path, nodes }) =>
      nodes.flatMap(({ url }) =>
        url && !/^(#|\w+:)/.test(url) ? [join(dirname(path), url.split("#")[0])] : [],
      ),
    );
    assert.ok(linked.length > 100);
    assert.deepEqual(
      linked.filter((file) => !existsSync(join(installed, file))),
      [],
    );
  });
  it("type-checks in a strict Node app", () => consumer.checkTypes("nodenext"));
  it("type-checks in a strict bundled app", () => consumer.checkTypes("preserve"));
});
