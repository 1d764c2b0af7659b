// A sweep's parameters and results, side by side.
import { type CsvCell, csvOf } from "../base/csv.js";
import { type Json, jsonBytes, type JsonObject } from "../base/json.js";
import { lastLines, oneLine } from "../base/text.js";
import { unlessOutage } from "../store/errors.js";
import { headOf, type RunOutputs } from "./outputs.js";
import type { Run } from "./run.js";

/** Of a larger result a row has only the short fields, such as a loss beside its history. */
const RESULT_BYTES = 2000;
const READ_BYTES = 256 * 1024;
const SHORT_FIELD_BYTES = 100;
const MAX_RESULT_COLUMNS = 50;
const CELL_CHARS = 24;

export interface Row {
  readonly part: Run;
  /** Those that the sweep sets. */
  readonly params: JsonObject;
  readonly result?: Json;
  /** Of a result that is an object. */
  readonly fields?: JsonObject;
  /** Set in place of a result that is too large, or no longer kept. */
  readonly resultBytes?: number;
  readonly error?: string;
}

export function paramsOf(whole: Run, { spec }: Run): JsonObject {
  const names = new Set(whole.sweep?.names);
  return Object.fromEntries(Object.entries(spec.params).filter(([name]) => names.has(name)));
}

export function rowWithoutResult(whole: Run, part: Run): Row {
  const error = part.error && oneLine(lastLines(part.error, 1), 200);
  return { part, params: paramsOf(whole, part), error };
}

export async function rowOf(
  outputs: RunOutputs,
  tenant: string,
  whole: Run,
  part: Run,
): Promise<Row> {
  const row = rowWithoutResult(whole, part);
  const content = outputs.result(tenant, part);
  if (!content) return row;
  const json =
    content.bytes <= READ_BYTES && (await headOf(content, READ_BYTES).catch(unlessOutage("")));
  const result = json ? (JSON.parse(json) as Json) : undefined;
  const isObject = result && typeof result === "object" && !Array.isArray(result);
  const fields = isObject ? (result as JsonObject) : undefined;
  return json && content.bytes <= RESULT_BYTES
    ? { ...row, result, fields }
    : { ...row, resultBytes: content.bytes, fields: fields && shortOf(fields) };
}

function shortOf(fields: JsonObject): JsonObject {
  let room = RESULT_BYTES;
  const fits = (bytes: number): boolean => bytes <= SHORT_FIELD_BYTES && (room -= bytes) >= 0;
  return Object.fromEntries(Object.entries(fields).filter((field) => fits(jsonBytes(field))));
}

interface Column {
  readonly name: string;
  readonly cellOf: (row: Row) => CsvCell;
}

const cell = (value: Json | undefined): CsvCell =>
  typeof value === "object" || typeof value === "boolean" ? JSON.stringify(value) : value;

const own = (object: JsonObject | undefined, name: string): Json | undefined =>
  object && Object.hasOwn(object, name) ? object[name] : undefined;

/** A result that is an object gets a column for each of its fields. */
function columnsOf(whole: Run, rows: readonly Row[]): Column[] {
  const names = whole.sweep?.names ?? [];
  const all = [...new Set(rows.flatMap((row) => Object.keys(row.fields ?? {})))];
  const fields = all.length <= MAX_RESULT_COLUMNS ? all : [];
  const taken = [...names, "run_id", "status", "result", "error", "seconds", "units"];
  const rest = (row: Row): CsvCell => {
    if (row.resultBytes) return `(${row.resultBytes} bytes)`;
    return fields.length > 0 && row.fields ? undefined : cell(row.result);
  };
  return [
    ...names.map((name) => ({ name, cellOf: (row: Row) => cell(own(row.params, name)) })),
    ...fields.map((name) => ({
      name: taken.includes(name) ? `result.${name}` : name,
      cellOf: (row: Row) => cell(own(row.fields, name)),
    })),
    ...(rows.some((row) => rest(row) !== undefined) ? [{ name: "result", cellOf: rest }] : []),
    { name: "status", cellOf: ({ part }) => part.status },
  ];
}

/** For a person, in a fixed-width font. */
export function tableOf(whole: Run, rows: readonly Row[]): string {
  const brief = (value: CsvCell = ""): string =>
    typeof value === "number" && !Number.isInteger(value)
      ? String(Number(value.toPrecision(5)))
      : oneLine(String(value), CELL_CHARS);
  const columns = columnsOf(whole, rows).map(({ name, cellOf }) => {
    const texts = [name, ...rows.map(cellOf)].map(brief);
    const width = Math.max(...texts.map(({ length }) => length));
    return texts.map((text) => text.padEnd(width));
  });
  const line = (index: number): string =>
    columns
      .map((texts) => texts[index])
      .join("  ")
      .trimEnd();
  return Array.from({ length: rows.length + 1 }, (_, index) => line(index)).join("\n");
}

export function sheetOf(whole: Run, rows: readonly Row[]): Promise<string> {
  const columns: Column[] = [
    ...columnsOf(whole, rows),
    { name: "error", cellOf: ({ error }) => error },
    { name: "seconds", cellOf: ({ part }) => part.usage?.seconds },
    { name: "units", cellOf: ({ part }) => (part.partOf === whole.id ? part.usage?.units : 0) },
    { name: "run_id", cellOf: ({ part }) => part.id },
  ];
  const lines = rows.map((row) => columns.map(({ cellOf }) => cellOf(row)));
  return csvOf([columns.map(({ name }) => name), ...lines]);
}
