// What the tests ask of each real server for which there is a preset.

export const PRESETS = [
  "sse",
  "durableStreams",
  "socketIo",
  "centrifuge",
  "trpc",
  "graphqlWs",
] as const;

export type Preset = (typeof PRESETS)[number];

/** Every server has these topics, and refuses `secret` if its wire can refuse a topic. */
export const TOPICS = ["tick", "tock"] as const;

/** The server's own words when it refuses a login or a topic. */
export const REFUSAL = "not on the guest list";

export interface PresetServerOptions {
  /** What a client must log in with. Without it, anyone may connect. */
  token?: string;
}

export interface PresetServer {
  /** Where it listens, without a path. */
  readonly url: string;
  /** Publishes `{ n }`. Each `n` must be higher than the last, on any topic and across restarts. */
  publish(topic: string, n: number): Promise<void>;
  /** How many subscriptions the server believes that it is sending this topic to. */
  listeners(topic: string): Promise<number>;
  /** Tells the topic's listeners that nothing more will come, in the wire's own way. */
  end(topic: string): Promise<void>;
  /** Drops every connection without a close frame, and returns on the same port with no history. */
  restartEmpty(): Promise<void>;
  stop(): Promise<void>;
}

export const admits = ({ token }: PresetServerOptions, given: unknown): boolean =>
  token === undefined || given === token;

export const bearerOf = (authorization: string | undefined): string | undefined =>
  authorization?.match(/^Bearer (.*)$/)?.[1];
