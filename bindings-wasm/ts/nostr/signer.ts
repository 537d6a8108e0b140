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
