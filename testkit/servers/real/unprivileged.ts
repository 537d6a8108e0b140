// For the servers that refuse to run as root.

const NOBODY = 65534;

/** Whom they run as, and where they are installed, since root's own cache is closed to that user. */
export const unprivileged: { user?: number; cache?: string } =
  process.getuid?.() === 0 ? { user: NOBODY, cache: "/var/cache/restitch" } : {};
