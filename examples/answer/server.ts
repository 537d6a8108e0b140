// Serves the page, and each answer as Server-Sent Events that can be resumed.

import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer, type Server, type ServerResponse } from "node:http";
import { join } from "node:path";
import { build } from "esbuild";
import { Answer } from "./answer.ts";

const PAGE = join(import.meta.dirname, "page");
const ANSWERS_KEPT = 100;

/** Sends the words after the first `sent`, and then each new one. A word's id is its number. */
function stream(answer: Answer, sent: number, response: ServerResponse): void {
  const sendNews = (): void => {
    for (const word of answer.words.slice(sent)) {
      response.write(`id: ${++sent}\ndata: ${JSON.stringify(word)}\n\n`);
    }
    if (answer.isComplete) response.end("event: done\ndata:\n\n");
  };
  response.writeHead(200, { "content-type": "text/event-stream", "cache-control": "no-store" });
  response.flushHeaders();
  answer.on("grew", sendNews);
  response.on("close", () => answer.off("grew", sendNews));
  sendNews();
}

/** `pause` sets the pace of the words. */
export async function answerServer(pause?: () => Promise<unknown>): Promise<Server> {
  const entryPoints = [join(PAGE, "main.ts")];
  const { outputFiles } = await build({ entryPoints, bundle: true, format: "esm", write: false });
  const files = new Map<string, [type: string, body: Uint8Array]>([
    ["GET /", ["text/html;charset=utf-8", readFileSync(join(PAGE, "index.html"))]],
    ["GET /main.js", ["text/javascript", outputFiles[0]!.contents]],
  ]);
  const answers = new Map<string, Answer>();

  function ask(): string {
    const [id, answer] = [randomUUID(), new Answer()];
    answers.set(id, answer);
    if (answers.size > ANSWERS_KEPT) answers.delete(answers.keys().next().value!);
    void answer.write(pause);
    return id;
  }

  const server = createServer((request, response) => {
    const route = `${request.method} ${request.url}`;
    const file = files.get(route);
    if (file) return void response.writeHead(200, { "content-type": file[0] }).end(file[1]);
    if (route === "POST /answers") return void response.end(ask());
    if (route === "POST /cut") return void response.end(() => server.closeAllConnections());

    const id = /^GET \/answers\/(.+)$/.exec(route)?.[1];
    if (!id) return void response.writeHead(404).end();
    const answer = answers.get(id);
    const lastId = request.headers["last-event-id"];
    // A 410 gives the client a gap. It then asks without an id, and a 204 ends its subscription.
    if (!answer) return void response.writeHead(lastId ? 410 : 204).end();
    stream(answer, Number(lastId) || 0, response);
  });
  return server;
}
