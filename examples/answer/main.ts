// A streamed answer that survives a reload and a cut. page/main.ts is the client.
//   ./x build && ./x run node examples/answer/main.ts

import { listen } from "../../testkit/net/listen.ts";
import { answerServer } from "./server.ts";

const port = await listen(await answerServer());
console.log(`Open http://127.0.0.1:${port} in a browser. Ctrl-C ends it.`);
