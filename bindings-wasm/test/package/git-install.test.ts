// Tests HEAD, not the work tree. It installs a toolchain, and compiles the wasm unless that is cached.

import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { pathToFileURL } from "node:url";
import { CHECKOUT, Consumer, run } from "./consumer.ts";

describe("an install from git", () => {
  let consumer: Consumer;

  before(async () => {
    consumer = await Consumer.create();
    const clone = join(consumer.folder, "clone");
    await run("git", ["clone", "--quiet", CHECKOUT, clone]);
    await consumer.install(`git+${pathToFileURL(clone)}`);
  });
  after(() => consumer.remove());

  it("runs the README's first example on Node", () => consumer.checkReadmeExample("node"));
  it("runs the README's first example on Bun", () => consumer.checkReadmeExample("bun"));
  it("type-checks in a strict app", () => consumer.checkTypes("nodenext"));
});
