export interface HttpRequest {
  url: string;
  method: string;
  headers: Record<string, string>;
  body?: string;
}

/** A page of 5,000 large events fits; a relay that streams without end does not. */
const LONGEST_REPLY_BYTES = 64 << 20;
const LONGEST_ERROR = 1000;

export async function fetchText(
  { url, ...request }: HttpRequest,
  signal: AbortSignal,
): Promise<string> {
  // A relay must not be able to point the client, or its signed header, somewhere else.
  const response = await fetch(url, { ...request, signal, redirect: "manual" });
  const reader = response.body?.getReader();
  const decoder = new TextDecoder();
  let [text, bytes] = ["", 0];
  for (let chunk = await reader?.read(); chunk?.value; chunk = await reader?.read()) {
    if ((bytes += chunk.value.length) > LONGEST_REPLY_BYTES) {
      await reader?.cancel();
      throw new Error("the reply is larger than 64 MiB");
    }
    text += decoder.decode(chunk.value, { stream: true });
    // An error's text is kept in the status and written to logs.
    if (!response.ok && text.length >= LONGEST_ERROR) {
      await reader?.cancel();
      text = text.slice(0, LONGEST_ERROR);
      break;
    }
  }
  if (response.ok) return text;
  throw Object.assign(new Error(`HTTP ${response.status} ${text}`), { status: response.status });
}
