import { receive } from "./receive.js";

onmessage = async ({ data, source }) => source.postMessage(await receive(data).catch(String));
