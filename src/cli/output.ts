import { visible } from "../base/text.js";
import { makeWay } from "./screen.js";

/** An agent's words reach this terminal, so no control character does. */
export function print(text: string): void {
  makeWay(process.stdout);
  process.stdout.write(`${visible(text).trimEnd()}\n`);
}

export function warn(text: string): void {
  makeWay(process.stderr);
  process.stderr.write(`colab-gate: ${visible(text)}\n`);
}

export function printJson(value: unknown): void {
  // JSON escapes only the first 32 controls, and a terminal obeys these too.
  const json = JSON.stringify(value, null, 2).replace(
    /[\u007f-\u009f]/g,
    (control) => `\\u00${control.charCodeAt(0).toString(16)}`,
  );
  makeWay(process.stdout);
  process.stdout.write(`${json}\n`);
}

/** Rows with every column but the last padded to one width. */
export function columns(rows: readonly (readonly string[])[]): string {
  const widths = rows.reduce<number[]>(
    (widest, row) => row.map((cell, column) => Math.max(cell.length, widest[column] ?? 0)),
    [],
  );
  const pad = (cell: string, column: number): string => cell.padEnd(widths[column] ?? 0);
  return rows.map((row) => row.map(pad).join("  ").trimEnd()).join("\n");
}
