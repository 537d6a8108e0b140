// One fenced transaction, repeated until it has been committed exactly once or its names are lost.

import type { ClientBase } from "pg";
import type { StoreRecord } from "../store.ts";
import type { Database } from "./database.ts";
import { type Lease, TAKEN_OVER } from "./lease.ts";
import type { Tables } from "./tables.ts";

/** The core ends a subscription whose store is silent for 30 s. One that loses its name sooner goes on. */
export const PATIENCE_MS = 25_000;

/** What a commit changes under one name. */
export interface Change {
  lease: Lease;
  puts: StoreRecord[];
  deletes: string[];
  /** It is written only if every other tied change is. */
  isTied?: boolean;
  /** Writes the app's own rows. */
  effects?(db: ClientBase, transactionId: string): Promise<void>;
}

function stillHeld(changes: Change[]): Change[] {
  const tied = changes.filter(({ isTied }) => isTied).map(({ lease }) => lease);
  if (tied.some(({ ended }) => ended.aborted)) for (const lease of tied) lease.lose(TAKEN_OVER);
  return changes.filter(({ lease }) => !lease.ended.aborted);
}

/** Returns whether the changes are stored. If not, one of their names has been lost. */
async function transact(db: ClientBase, tables: Tables, changes: Change[]): Promise<boolean> {
  const leases = changes.map(({ lease }) => lease);
  const rollBack = async (lost: Lease[], reason: string): Promise<false> => {
    await db.query("ROLLBACK");
    for (const lease of lost) lease.lose(reason);
    return false;
  };

  const [id, counts] = await tables.open(db, leases);
  // An earlier try was committed, and only its answer was lost.
  if (leases.some(({ holder, commits }) => counts.get(holder) === commits + 1)) {
    await db.query("ROLLBACK");
    return true;
  }
  const gone = leases.filter(({ holder }) => !counts.has(holder));
  if (gone.length > 0) return rollBack(gone, TAKEN_OVER);
  const behind = leases.filter(({ holder, commits }) => counts.get(holder) !== commits);
  if (behind.length > 0) return rollBack(behind, "the database has lost its latest commits");

  for (const change of changes) await change.effects?.(db, id);
  // The fence comes after the app's work, which would otherwise hold up renewals.
  const holders = new Set(await tables.fence(db, leases));
  const ousted = leases.filter(({ holder }) => !holders.has(holder));
  if (ousted.length > 0) return rollBack(ousted, TAKEN_OVER);
  const puts = changes.flatMap((change) => change.puts);
  const deletes = changes.flatMap((change) => change.deletes);
  await tables.write(db, puts, deletes);
  await db.query("COMMIT");
  return true;
}

/** Leaves out the changes under a name that is lost. Rejects only if another try could not help. */
export async function commit(database: Database, tables: Tables, changes: Change[]): Promise<void> {
  for (let held = stillHeld(changes); held.length > 0; held = stillHeld(changes)) {
    const oneEnded = new AbortController();
    const abort = () => oneEnded.abort();
    for (const { lease } of held) lease.ended.addEventListener("abort", abort);
    try {
      const work = (db: ClientBase) => transact(db, tables, held);
      if (await database.persist("cannot commit", work, PATIENCE_MS, oneEnded.signal)) {
        for (const { lease } of held) lease.commits++;
        return;
      }
    } finally {
      for (const { lease } of held) lease.ended.removeEventListener("abort", abort);
    }
  }
}
