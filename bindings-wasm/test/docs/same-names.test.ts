import assert from "node:assert/strict";
import { test } from "node:test";
import { javascriptNames, kotlinNames, type Names, spelling, swiftNames } from "./api-names.ts";
import { read } from "./pages.ts";

// What follows are all the differences, and each language's page explains those that an app meets.

const SWIFT_RENAMES = {
  ItemStream: "Stream",
  ItemSubscription: "Subscription",
  NostrFilter: "Filter",
  NostrSigner: "Signer",
  NostrEventTemplate: "EventTemplate",
  NostrPageRequest: "PageRequest",
  CustomPageRequest: "PageRequest",
  NostrResumeOptions: "ResumeOptions",
  NostrRepairOptions: "RepairOptions",
  CustomStore: "Store",
  SubscriptionPhase: "Phase",
  Kind: "LogType",
  Gap: "LoggedGap",
  ClientAPI: "ClientApi",
  NostrAPI: "NostrApi",
  JetstreamAPI: "JetstreamApi",
  CustomAPI: "CustomApi",
};

const KOTLIN_RENAMES = {
  RestitchException: "RestitchError",
  Event: "EventItem",
  Gap: "GapItem",
  CaughtUp: "CaughtUpItem",
  CustomStore: "Store",
};

/** These take `Type.member`, with the member in lower case. */
const IDIOMS = [
  /\.(signal|type|connect|attempt|tojson|websocket)$/,
  /^RestitchError\.(name|message|cause)$/,
  /^ErrorCode\.(wasmblocked|loadfailed)$/,
  // These are for a browser's tabs.
  /Options\.(tabs|user)$|^Signer\.getpublickey$/,
  /^CustomOptions\.(fetch|withcredentials)$/,
  // JavaScript takes routes in `relays`.
  /^NostrSubscribeOptions\.routes$/,
  /^EventItem\.(cursor|relay|topic)$/,
  /^((Subscription)?Status\.url|Start\.checkpoint|Filter\.tags|PageRequest\.beforeid)$/,
];
/** Swift and Kotlin both have these. A web page has React's hooks and its own lifecycle. */
const PHONES = [/Client\.(items|list|sync|syncandclose)$/, /Options\.background$/];
const SWIFT_IDIOMS = [
  // `.none` would mean `nil`.
  /^CatchUp\.(none|off)$/,
  // Each protocol's subscription has it, with its own type of filter.
  /^Subscription\.update$/,
  // Its `results(ack:)` has one consumer, so the shared results have a name of their own.
  /^Outbox\.results$/,
  // These carry a protocol requirement's arguments. Apps use the methods with labels.
  /^(Call|Publish|Query)Options\./,
  // The entry has it.
  /^LoggedGap\.server$/,
  // Kotlin has these as classes.
  /^Item\.(event|gap|caughtup)$/,
];
const KOTLIN_IDIOMS = [
  // It is a function of the package.
  /^NostrClient\.normalizeurl$/,
  /\.(closeandjoin|collect|httpclient|signals)$/,
  /^Stream\.run$/,
  // Swift has the results on the outbox, and `count` only on the client.
  /^(Nostr|Custom)Api\.(results|count)$/,
  /^Outbox\.state$/,
  // A JVM socket pauses by blocking its reader.
  /^(SocketListener\.(hasroom|awaitroom)|TransportSocket\.pausereads)$/,
  // These are arguments of `connect`.
  /^(Nostr|Jetstream|Custom)Options\.(relays|urls|url|protocol)$/,
];

const javascript = javascriptNames();

/** Under JavaScript's names for the types. The built-in stores and the fakes differ by platform. */
function translated(names: Names, renames: Record<string, string>): Names {
  const result: Names = new Map();
  for (const [own, members] of names) {
    const type = renames[own] ?? own;
    if (own !== "Store" && !own.startsWith("Fake"))
      result.set(type, members.union(result.get(type) ?? new Set()));
  }
  return result;
}

const swift = translated(swiftNames(), SWIFT_RENAMES);
const kotlin = translated(kotlinNames(), KOTLIN_RENAMES);

/** The members that only one side has, among the types that both have. */
function differences(left: Names, right: Names, idioms: RegExp[]): string[] {
  const shared = [...left].filter(([type, members]) => members.size > 0 && right.has(type));
  assert.ok(shared.length > 40, `only ${shared.length} types were compared`);
  return shared
    .flatMap(([type, members]) =>
      [...members.symmetricDifference(right.get(type)!)].map((member) => `${type}.${member}`),
    )
    .filter((name) => ![...IDIOMS, ...idioms].some((idiom) => idiom.test(name)));
}

const onlyIn = (names: Names, ...others: Names[]) =>
  [...names.keys()].filter((type) => !others.some((other) => other.has(type))).sort();

test("Swift's members are JavaScript's", () => {
  assert.deepEqual(differences(javascript, swift, [...PHONES, ...SWIFT_IDIOMS]), []);
});

test("Kotlin's members are JavaScript's", () => {
  assert.deepEqual(differences(javascript, kotlin, [...PHONES, ...KOTLIN_IDIOMS]), []);
});

test("what JavaScript leaves unnamed is the same in Swift and Kotlin", () => {
  assert.deepEqual(differences(kotlin, swift, [...SWIFT_IDIOMS, ...KOTLIN_IDIOMS]), []);
});

test("every option is an argument label in Swift", () => {
  const labels = read("bindings-uniffi/swift/api.txt").matchAll(/(?:\(|, )(\w+)(?: \w+)?:/g);
  const known = new Set([...labels].map(([, label]) => spelling(label!)));
  // Only JavaScript has the PostgreSQL store.
  const options = [...javascript].filter(([type]) => /(?<!Postgres)Options$/.test(type));
  const missing = new Set(options.flatMap(([, members]) => [...members.difference(known)]));
  assert.deepEqual([...missing].sort(), [
    "ongap",
    "signal",
    "tabs",
    "user",
    "wait",
    "websocket",
    "withcredentials",
  ]);
});

test("a type is in one language alone only where its platform calls for it", () => {
  assert.deepEqual(onlyIn(swift, javascript, kotlin), [
    "Acknowledgeable",
    "AsyncIterator",
    "EventLists",
    "Items",
    "ItemsOptions",
    "JSONValue",
    "LiveValue",
    "NostrList",
    "ObservableStatus",
    "ObservableSubscriptionStatus",
    "QueryBound",
    "Replay",
    "StoreProtection",
    "Syncable",
    "URLSessionTransport",
  ]);
  assert.deepEqual(onlyIn(kotlin, javascript, swift), [
    "Binary",
    "FileStore",
    "ItemFlow",
    "Results",
    "Text",
  ]);
});
