// Just enough of RFC 6455 to find frame boundaries and read text messages.

const CONTINUATION = 0;
export const TEXT = 1;
export const CLOSE = 8;

export interface Frame {
  opcode: number;
  /** Whether this frame completes a text or binary message. */
  endsMessage: boolean;
  /** The frame as it was on the wire. */
  bytes: Buffer;
  headerLength: number;
}

/** Turns a byte stream into whole frames, holding back a trailing partial one. */
export class FrameSplitter {
  #held: Buffer[] = [];
  #heldBytes = 0;
  // Known from the partial frame's header, so that a huge frame is joined once, not per chunk.
  #neededBytes = 0;

  push(chunk: Buffer): Frame[] {
    this.#held.push(chunk);
    this.#heldBytes += chunk.length;
    if (this.#heldBytes < this.#neededBytes) return [];

    let rest = this.#held.length === 1 ? chunk : Buffer.concat(this.#held);
    const frames: Frame[] = [];
    for (;;) {
      const { headerLength, length } = measure(rest);
      this.#neededBytes = length;
      if (rest.length < length) break;
      const first = rest.readUInt8(0);
      const opcode = first & 0x0f;
      const endsMessage = opcode < CLOSE && (first & 0x80) !== 0;
      frames.push({ opcode, endsMessage, bytes: rest.subarray(0, length), headerLength });
      rest = rest.subarray(length);
    }
    this.#held = rest.length > 0 ? [rest] : [];
    this.#heldBytes = rest.length;
    return frames;
  }
}

/** While the header is incomplete, `length` is only a lower bound. */
function measure(bytes: Buffer): { headerLength: number; length: number } {
  if (bytes.length < 2) return { headerLength: 2, length: 2 };
  const second = bytes.readUInt8(1);
  const short = second & 0x7f;
  const headerLength = 2 + (short === 126 ? 2 : short === 127 ? 8 : 0) + (second & 0x80 ? 4 : 0);
  if (bytes.length < headerLength) return { headerLength, length: headerLength };
  if (short === 126) return { headerLength, length: headerLength + bytes.readUInt16BE(2) };
  if (short === 127)
    return { headerLength, length: headerLength + Number(bytes.readBigUInt64BE(2)) };
  return { headerLength, length: headerLength + short };
}

function payloadOf({ bytes, headerLength }: Frame): Buffer {
  const payload = bytes.subarray(headerLength);
  if ((bytes.readUInt8(1) & 0x80) === 0) return payload;
  const mask = bytes.subarray(headerLength - 4, headerLength);
  return Buffer.from(payload).map((byte, at) => byte ^ mask.readUInt8(at % 4)) as Buffer;
}

/** Joins the fragments of text messages. */
export class TextAssembler {
  #fragments: Frame[] = [];

  /** Returns a reader if `frame` completes a text message. Decoding waits until someone asks. */
  push(frame: Frame): (() => string) | undefined {
    const continuesText = frame.opcode === CONTINUATION && this.#fragments.length > 0;
    if (frame.opcode !== TEXT && !continuesText) return undefined;
    this.#fragments.push(frame);
    if (!frame.endsMessage) return undefined;
    const fragments = this.#fragments;
    this.#fragments = [];
    return () => Buffer.concat(fragments.map(payloadOf)).toString();
  }
}

/** An unmasked close frame, as a server sends it. */
export function closeFrame(code: number, reason: string): Buffer {
  const text = Buffer.from(reason);
  if (text.length > 123) throw new RangeError("A close reason holds at most 123 bytes.");
  return Buffer.concat([Buffer.of(0x80 | CLOSE, 2 + text.length, code >> 8, code & 0xff), text]);
}
