// Recent faults, and each subscriber's state and deliveries, on a canvas.

import type { Arrival, Phase } from "../../shared/subscriber.ts";

const MS_PER_PIXEL = 45;
const SLOT_MS = 250;
const TICK_MS = 5000;
/** A slot with this many deliveries reaches the top. The scale is logarithmic. */
const TALLEST = 1200;

// In CSS pixels. style.css lines the labels up with these.
const FAULTS_HEIGHT = 30;
const LANE_HEIGHT = 104;
const BARS_HEIGHT = 68;
const STRIP_HEIGHT = 8;

const PHASE_COLOURS: Record<Phase, string> = {
  live: "live",
  "catching up": "replayed",
  down: "down",
};

interface Slot extends Record<Arrival, number> {
  phase?: Phase;
  gap?: boolean;
  lost?: number;
}

interface Span {
  label: string;
  from: number;
  to: number;
}

const slotAt = (time: number): number => Math.floor(time / SLOT_MS);

export class Lane {
  readonly slots = new Map<number, Slot>();

  /** The slot of this moment. */
  get now(): Slot {
    const index = slotAt(performance.now());
    let slot = this.slots.get(index);
    if (!slot) this.slots.set(index, (slot = { live: 0, replayed: 0 }));
    return slot;
  }
}

export class Timeline {
  readonly #pen: CanvasRenderingContext2D;
  readonly #style: CSSStyleDeclaration;
  readonly #lanes: Lane[] = [];
  #faults: Span[] = [];
  #start = 0;
  #width = 0;

  constructor(canvas: HTMLCanvasElement) {
    this.#pen = canvas.getContext("2d")!;
    this.#style = getComputedStyle(canvas);
  }

  addLane(): Lane {
    const lane = new Lane();
    this.#lanes.push(lane);
    return lane;
  }

  /** Returns the way to end it. */
  beginFault(label: string): () => void {
    const span = { label, from: performance.now(), to: Infinity };
    this.#faults.push(span);
    return () => (span.to = performance.now());
  }

  draw(): void {
    const { canvas } = this.#pen;
    const now = performance.now();
    this.#width = canvas.clientWidth;
    this.#start = Math.max(0, now - this.#width * MS_PER_PIXEL);
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    this.#pen.scale(devicePixelRatio, devicePixelRatio);
    this.#pen.font = `600 11px ${this.#style.fontFamily}`;

    const bottom = FAULTS_HEIGHT + this.#lanes.length * LANE_HEIGHT;
    for (let tick = Math.ceil(this.#start / TICK_MS) * TICK_MS; ; tick += TICK_MS) {
      if (this.#x(tick) > this.#width) break;
      this.#box("line", this.#x(tick), FAULTS_HEIGHT, 1, bottom - FAULTS_HEIGHT + 14);
      this.#text("faint", `${tick / 1000} s`, this.#x(tick) + 5, bottom + 14);
    }
    this.#faults = this.#faults.filter(({ to }) => to > this.#start);
    for (const { label, from, to } of this.#faults) {
      const left = this.#x(Math.max(from, this.#start));
      const width = this.#x(Math.min(to, now)) - left;
      this.#box("shade", left, FAULTS_HEIGHT - 8, width, bottom - FAULTS_HEIGHT + 8);
      this.#box("muted", left, FAULTS_HEIGHT - 8, width, 2);
      this.#text("text", label, left, 14);
    }
    this.#lanes.forEach((lane, at) => this.#drawLane(lane, FAULTS_HEIGHT + at * LANE_HEIGHT));
  }

  #drawLane({ slots }: Lane, top: number): void {
    const floor = top + LANE_HEIGHT - STRIP_HEIGHT - 12;
    this.#drawStrip(slots, floor + 4);
    for (const [index, { live, replayed }] of slots) {
      const left = Math.round(this.#x(index * SLOT_MS));
      const width = Math.round(this.#x((index + 1) * SLOT_MS)) - left;
      if (left + width < 0) slots.delete(index);
      const count = live + replayed;
      if (count === 0) continue;
      const height = BARS_HEIGHT * Math.min(1, Math.log1p(count) / Math.log1p(TALLEST));
      const liveHeight = (height * live) / count;
      const bar = Math.max(1, width - 2);
      this.#box("replayed", left, floor - height, bar, height - liveHeight);
      this.#box("live", left, floor - liveHeight, bar, liveHeight);
    }
    for (const [index, { gap, lost }] of slots) {
      const x = this.#x((index + 1) * SLOT_MS);
      if (gap) this.#flag("gap", "gap reported", x, top + 6, floor);
      if (lost) this.#flag("lost", `${lost} lost`, x, top + 6, floor);
    }
  }

  /** Each phase is painted up to the present, and the next one over it. */
  #drawStrip(slots: Lane["slots"], top: number): void {
    const right = this.#x(performance.now());
    let previous: Phase | undefined;
    for (const [index, { phase }] of slots) {
      if (!phase || phase === previous) continue;
      const left = this.#x(index * SLOT_MS);
      this.#box(PHASE_COLOURS[phase], left, top, right - left, STRIP_HEIGHT);
      previous = phase;
    }
  }

  #flag(colour: string, label: string, x: number, top: number, floor: number): void {
    const width = this.#pen.measureText(label).width + 12;
    const left = x + width > this.#width ? x - width : x;
    this.#box(colour, x - 1, top, 2, floor - top);
    this.#box(colour, left, top, width, 18);
    this.#text("page", label, left + 6, top + 13);
  }

  #x(time: number): number {
    return (time - this.#start) / MS_PER_PIXEL;
  }

  #box(colour: string, x: number, y: number, width: number, height: number): void {
    this.#pen.fillStyle = this.#style.getPropertyValue(`--${colour}`);
    this.#pen.fillRect(x, y, width, height);
  }

  #text(colour: string, text: string, x: number, y: number): void {
    this.#pen.fillStyle = this.#style.getPropertyValue(`--${colour}`);
    this.#pen.fillText(text, x, y);
  }
}
