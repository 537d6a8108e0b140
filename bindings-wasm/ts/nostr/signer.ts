import { invalid } from "../errors.ts";
import type { Signer } from "./types.ts";

/** The signer that the core's calls go to, which `setSigner` replaces. */
export interface SignerSlot {
  current: Signer | undefined;
  /** Answers for the libraries on top of `webSocketOver`, while the app has set none. */
  standIn?: Signer;
}

/** `false` counts as none, as in `isLoggedIn && signer`. */
export function checkSigner(signer: Signer | undefined | null | false): Signer | undefined {
  if (signer == null || signer === false) return undefined;
  if (typeof signer.signEvent !== "function") {
    throw invalid("signer", "must have a signEvent method");
  }
  return signer;
}

/** An ephemeral kind that only a relay's login uses, and that is worthless without a relay's challenge. */
const CLIENT_AUTH = 22242;

/** The user's public key, or nothing without a user. A signer that cannot say is asked to sign an empty login. */
export async function identify({ current, standIn }: SignerSlot): Promise<string> {
  // Other libraries answer through the stand-in, with keys that it does not know.
  if (!current) return standIn ? crypto.randomUUID() : "";
  if (current.getPublicKey) return current.getPublicKey();
  return (await current.signEvent({ kind: CLIENT_AUTH, created_at: 0, tags: [], content: "" }))
    .pubkey;
}
