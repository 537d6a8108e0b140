import { DatabaseSync, type StatementSync } from "node:sqlite";
import type { JetstreamItem } from "restitch/jetstream";
import { type Post, rowOf } from "./posts.ts";

// No table has a unique key: only the checkpoint keeps a row from being written twice.
const SCHEMA = `
  PRAGMA busy_timeout = 2000;
  PRAGMA synchronous = NORMAL;
  CREATE TABLE IF NOT EXISTS posts (did TEXT, rkey TEXT, operation TEXT, text TEXT);
  CREATE TABLE IF NOT EXISTS gaps (from_us INTEGER, to_us INTEGER, reason TEXT);
  CREATE TABLE IF NOT EXISTS progress (id INTEGER PRIMARY KEY, checkpoint TEXT);
`;

/** The app's own tables. */
export class PostIndex {
  readonly #database: DatabaseSync;
  readonly #addPost: StatementSync;
  readonly #addGap: StatementSync;
  readonly #setCheckpoint: StatementSync;

  constructor(file: string) {
    const database = (this.#database = new DatabaseSync(file));
    database.exec(SCHEMA);
    this.#addPost = database.prepare("INSERT INTO posts VALUES (?, ?, ?, ?)");
    this.#addGap = database.prepare("INSERT INTO gaps VALUES (?, ?, ?)");
    this.#setCheckpoint = database.prepare("REPLACE INTO progress VALUES (1, ?)");
  }

  checkpoint(): string | undefined {
    const row = this.#database.prepare("SELECT checkpoint FROM progress").get();
    return row?.checkpoint as string | undefined;
  }

  /** Stores an item and its checkpoint in one transaction, so a crash keeps both or neither. */
  apply(item: JetstreamItem<Post>): void {
    this.#database.exec("BEGIN IMMEDIATE");
    try {
      if (item.type === "gap") this.#addGap.run(item.from, item.to, item.reason);
      const row = rowOf(item);
      if (row) this.#addPost.run(row.did, row.rkey, row.operation, row.text);
      this.#setCheckpoint.run(item.checkpoint);
      this.#database.exec("COMMIT");
    } catch (error) {
      if (this.#database.isTransaction) this.#database.exec("ROLLBACK");
      throw error;
    }
  }

  close(): void {
    this.#database.close();
  }
}
