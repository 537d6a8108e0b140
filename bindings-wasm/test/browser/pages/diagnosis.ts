import * as custom from "restitch/custom";
import * as nostr from "restitch/nostr";
import { sse } from "restitch/protocols";
import type {} from "./custom.ts";
import type {} from "./handlers.ts";

Object.assign(globalThis, { connectCustom: custom.connect, connectNostr: nostr.connect, sse });
