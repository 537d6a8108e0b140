// graphql-ws. A topic is a field of `Subscription`, which resumes from its argument `after`.

import { buildSchema, GraphQLError } from "graphql";
import { CloseCode } from "graphql-ws";
import { useServer } from "graphql-ws/use/ws";
import { WebSocketServer } from "ws";
import { BriefFailures } from "./brief-failures.ts";
import { History, UNKNOWN_CURSOR } from "./history.ts";
import { host } from "./host.ts";
import { admits, REFUSAL } from "./preset-server.ts";
import type { PresetServer, PresetServerOptions } from "./preset-server.ts";

const schema = buildSchema(`
  type Query { unused: Int }
  type Event { n: Int! }
  type Subscription {
    tick(after: Int, every: Int = 1): Event
    tock(after: Int, every: Int = 1): Event
    secret(after: Int): Event
  }
`);

interface Arguments {
  after?: number | null;
  /** Only events whose number is a multiple of this. */
  every: number;
}

function resolversOf(history: History, failures: BriefFailures) {
  async function* events(topic: string, { after, every }: Arguments, signal: AbortSignal) {
    failures.throwIfDue();
    const place = history.placeAfter(after);
    if (place === undefined) throw new GraphQLError(UNKNOWN_CURSOR);
    for await (const { n } of history.follow(place, signal, topic)) {
      if (n % every === 0) yield { [topic]: { n } };
    }
  }

  const feed = (topic: string) => (given: Arguments) => {
    const left = new AbortController();
    const iterator = events(topic, given, left.signal);
    const finish = iterator.return.bind(iterator);
    // A generator that is waiting would hear of the unsubscribe only at its next event.
    iterator.return = (value) => {
      left.abort();
      return finish(value);
    };
    return iterator;
  };
  const secret = () => {
    throw new GraphQLError(REFUSAL, { extensions: { code: "FORBIDDEN" } });
  };
  return { tick: feed("tick"), tock: feed("tock"), secret };
}

export async function start(
  options: PresetServerOptions = {},
): Promise<PresetServer & { failures: BriefFailures }> {
  const failures = new BriefFailures();
  const server = await host("ws", (http) => {
    const history = new History();
    useServer(
      {
        schema,
        roots: { subscription: resolversOf(history, failures) },
        onConnect({ connectionParams, extra }) {
          if (admits(options, connectionParams?.token)) return true;
          // Returning false alone closes with the same code, and the word "Forbidden".
          extra.socket.close(CloseCode.Forbidden, REFUSAL);
          return false;
        },
      },
      new WebSocketServer({ server: http }),
    );
    return history.life;
  });
  return { ...server, failures };
}
