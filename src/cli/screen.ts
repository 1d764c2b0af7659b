// What the standard streams show at this moment: a line of progress, or a log's unfinished line.
import { oneLine } from "../base/text.js";

const ERASE_LINE = "\r\x1b[K";
const WRAP_OFF = "\x1b[?7l";
const WRAP_ON = "\x1b[?7h";
const REDRAW_MS = 100;
const FIRST_LINE_MS = 2000;
const LONGEST_GAP_MS = 60_000;

const midLine = new Set<NodeJS.WriteStream>();
let isProgressDrawn = false;

function eraseProgress(): void {
  if (isProgressDrawn) process.stderr.write(ERASE_LINE);
  isProgressDrawn = false;
}

/** Two streams on a terminal have one cursor. */
const cursorOf = (stream: NodeJS.WriteStream): NodeJS.WriteStream =>
  stream.isTTY && process.stderr.isTTY ? process.stderr : stream;

/** Call it before writing whole lines. */
export function makeWay(stream: NodeJS.WriteStream): void {
  eraseProgress();
  if (midLine.delete(cursorOf(stream))) stream.write("\n");
}

/** Writes a part of a log. Resolves once the reader has taken it. */
export function writeLog(stream: NodeJS.WriteStream, part: Buffer): Promise<void> {
  if (part.length === 0) return Promise.resolve();
  eraseProgress();
  if (part.toString("latin1", part.length - 1) === "\n") midLine.delete(cursorOf(stream));
  else midLine.add(cursorOf(stream));
  return new Promise((resolve) => stream.write(part, () => resolve()));
}

/** On stderr: one line that is redrawn on a terminal, and otherwise lines at growing intervals. */
export class ProgressLine {
  private shownAt = performance.now();
  private gapMs = FIRST_LINE_MS;
  private shown = "";

  /** `ticker` changes all the time, so it is no reason for a new line. */
  show(text: string, ticker = ""): void {
    if (midLine.has(process.stderr)) return;
    const sinceMs = performance.now() - this.shownAt;
    if (process.stderr.isTTY) {
      if (isProgressDrawn && sinceMs < REDRAW_MS) return;
      const line = oneLine(`${ticker} ${text}`, (process.stderr.columns || 80) - 1);
      // Wide characters can still overrun, and a line that has wrapped cannot be erased.
      process.stderr.write(`${ERASE_LINE}${WRAP_OFF}${line}${WRAP_ON}`);
      isProgressDrawn = true;
    } else {
      if (!text || text === this.shown || sinceMs < this.gapMs) return;
      process.stderr.write(`colab-gate: ${oneLine(text)}\n`);
      this.gapMs = Math.min(this.gapMs * 2, LONGEST_GAP_MS);
    }
    this.shown = text;
    this.shownAt = performance.now();
  }

  clear(): void {
    eraseProgress();
  }
}

const BAR_CELLS = 20;

/** Such as "42%", after a bar on a terminal. */
export function meter(fraction: number): string {
  const bar = "#".repeat(Math.floor(fraction * BAR_CELLS)).padEnd(BAR_CELLS, "-");
  return `${process.stderr.isTTY ? `[${bar}] ` : ""}${Math.floor(fraction * 100 + 1e-9)}%`;
}
