import { relay, show } from "./page.js";
import url from "./worker.js?worker&url";

navigator.serviceWorker.onmessage = ({ data }) => show("worker", data);
navigator.serviceWorker.register(url).then(({ installing }) => installing.postMessage(relay));
