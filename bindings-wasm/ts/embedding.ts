// Bytes as the text of a script. A byte keeps its own characters wherever it stands, which is not so in
// base64, so a server's gzip or Brotli does nearly as well on the text as on the bytes.

/** The bytes from the most common to the least, and the text. */
export type Embedded = [byRank: number[], text: string];

/** Printable ASCII, less what a bundler or an HTML page would have to escape. */
export const ALPHABET: string =
  " !#%&()*+,-./0123456789:;=>?@ABCDEFGHIJKLMNOPQRSTUVWXYZ[]^_abcdefghijklmnopqrstuvwxyz{|}~";

/** So many bytes have one character. Each of the other characters begins a pair. */
export const SINGLES = 87;

export function unembed([byRank, text]: Embedded): Uint8Array<ArrayBuffer> {
  const digits = new Uint8Array(128);
  for (let digit = 0; digit < ALPHABET.length; digit++) digits[ALPHABET.charCodeAt(digit)] = digit;
  const bytes = new Uint8Array(text.length);
  let length = 0;
  for (let at = 0; at < text.length; at++) {
    let rank = digits[text.charCodeAt(at)]!;
    if (rank >= SINGLES) {
      rank = SINGLES + (rank - SINGLES) * ALPHABET.length + digits[text.charCodeAt(++at)]!;
    }
    bytes[length++] = byRank[rank]!;
  }
  return bytes.subarray(0, length);
}
