import type { ClientBase } from "pg";

/** An open transaction. It takes queries until the handler returns. */
export type Transaction = Pick<ClientBase, "query">;

/** It gets the items in order. If its transaction is rolled back, it gets them again. */
export type BatchHandler<I> = (items: readonly I[], db: Transaction) => unknown;
