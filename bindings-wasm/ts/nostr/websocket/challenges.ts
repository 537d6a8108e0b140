// Passes the client's AUTH challenges to the libraries on top of it, and their signed answers back.

import { RestitchError } from "../../errors.ts";
import type { EventTemplate, NostrEvent, Signer } from "../types.ts";

const CLIENT_AUTH = 22242;

/** Hears a challenge. The promise settles when any library has answered it. */
export type Asker = (challenge: string, answered: Promise<unknown>) => void;

function tagOf(event: EventTemplate, name: string): string {
  return event.tags.find((tag) => tag[0] === name)?.[1] ?? "";
}

export class Challenges implements Signer {
  readonly #normalize: (url: string) => string;
  readonly #askers = new Map<Asker, string>();
  /** Each relay's open challenge. */
  readonly #open = new Map<string, { challenge: string; answer(event: NostrEvent): void }>();

  constructor(normalize: (url: string) => string) {
    this.#normalize = normalize;
  }

  /** Returns the way to stop. */
  listen(relay: string, asker: Asker): () => void {
    this.#askers.set(asker, relay);
    return () => this.#askers.delete(asker);
  }

  signEvent(template: EventTemplate): Promise<NostrEvent> {
    const relay = template.kind === CLIENT_AUTH && this.#normalize(tagOf(template, "relay"));
    const askers = [...this.#askers].filter((entry) => entry[1] === relay);
    if (!relay || askers.length === 0) {
      throw new RestitchError("auth-required", "pass a `signer` to connect");
    }
    const challenge = tagOf(template, "challenge");
    const answered = new Promise<NostrEvent>((answer) =>
      this.#open.set(relay, { challenge, answer }),
    );
    for (const [ask] of askers) ask(challenge, answered);
    return answered;
  }

  /** An answer to an earlier challenge is of no use, and is dropped. */
  answer(relay: string, event: NostrEvent): void {
    const open = this.#open.get(relay);
    if (open?.challenge !== tagOf(event, "challenge")) return;
    this.#open.delete(relay);
    open.answer(event);
  }
}
