import { indexedDbStore as open } from "restitch/indexeddb";

declare global {
  var indexedDbStore: typeof open;
  /** The code and message that a call failed with. */
  var failureOf: (call: Promise<unknown>) => Promise<string>;
  /**
   * Acts as Safari does when its storage process dies: the connections that are open abort every
   * transaction, and the first opens fail. The function that undoes it counts the opens that worked.
   */
  var loseConnections: (options: { failedOpens: number }) => () => number;
}

globalThis.indexedDbStore = open;
globalThis.failureOf = (call) =>
  call.then(
    () => "no failure",
    ({ code, message }) => `${code}: ${message}`,
  );

globalThis.loseConnections = ({ failedOpens }) => {
  const lost = new DOMException("Connection to Indexed Database server lost", "UnknownError");
  const { transaction } = IDBDatabase.prototype;
  const { open } = IDBFactory.prototype;
  const fresh = new Set<IDBDatabase>();
  IDBFactory.prototype.open = function (...args) {
    if (failedOpens-- > 0) throw lost;
    const request = open.apply(this, args);
    request.addEventListener("success", () => fresh.add(request.result));
    return request;
  };
  IDBDatabase.prototype.transaction = function (...args) {
    const begun = transaction.apply(this, args);
    if (fresh.has(this)) return begun;
    queueMicrotask(() => begun.abort());
    return Object.defineProperties(begun, { error: { value: lost }, commit: { value() {} } });
  };
  return () => {
    IDBFactory.prototype.open = open;
    IDBDatabase.prototype.transaction = transaction;
    return fresh.size;
  };
};
