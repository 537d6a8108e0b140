// Failures that have nothing to do with the cursor, as when a server's database is briefly away.

export const BRIEF_FAILURE = "the database is away";

export class BriefFailures {
  /** How many of the next subscribes fail. */
  left = 0;

  throwIfDue(): void {
    if (this.left === 0) return;
    this.left--;
    throw new Error(BRIEF_FAILURE);
  }
}
