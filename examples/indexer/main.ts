// Indexes Jetstream's posts exactly once, however the process ends.
//   node examples/indexer/main.ts <jetstream url> [SQLite file or postgres:// URL]
const [url, database = "posts.db"] = process.argv.slice(2);
if (!url) {
  console.error("usage: node examples/indexer/main.ts <jetstream url> [file or postgres:// URL]");
  process.exit(2);
}

const isPostgres = /^postgres(ql)?:\/\//.test(database);
const { index } = await (isPostgres ? import("./on-postgres.ts") : import("./on-sqlite.ts"));
await index(url, database);
