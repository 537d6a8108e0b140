import * as custom from "restitch/custom";
import * as protocols from "restitch/protocols";

declare global {
  var connectCustom: typeof custom.connect;
  var sse: typeof protocols.sse;
}

Object.assign(globalThis, { connectCustom: custom.connect, sse: protocols.sse });
