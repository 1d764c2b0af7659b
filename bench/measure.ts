import { execFileSync } from "node:child_process";

/** Does one round, and gives the figure that it measured. */
export type Probe = () => Promise<number>;

export async function millisecondsOf(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return performance.now() - start;
}

export function timed(work: () => Promise<unknown>): Probe {
  return () => millisecondsOf(work);
}

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[Math.floor(values.length / 2)] ?? NaN;
}

/**
 * The median of each probe. They take turns, in alternating order, so that a busy moment hits all
 * alike. A first fifth of rounds warms up and is not counted.
 */
export async function medians(rounds: number, ...probes: Probe[]): Promise<number[]> {
  const turns = probes.map((probe) => ({ probe, samples: [] as number[] }));
  for (let round = -Math.ceil(rounds / 5); round < rounds; round++) {
    for (const { probe, samples } of round % 2 ? turns.toReversed() : turns) {
      const sample = await probe();
      if (round >= 0) samples.push(sample);
    }
  }
  return turns.map(({ samples }) => median(samples));
}

export function residentMegabytes(pid: number | undefined): number {
  const [command, args] =
    process.platform === "win32"
      ? ["powershell", ["-Command", `(Get-Process -Id ${pid}).WorkingSet64 / 1024`]]
      : ["ps", ["-o", "rss=", "-p", String(pid)]];
  return parseInt(execFileSync(command, args, { encoding: "utf8" })) / 1024;
}

const verdict = (isMet: boolean): string => (isMet ? "met" : "MISSED");
const figure = (value: number, unit: string): string => `${value.toFixed(1)} ${unit}`.padStart(10);

export function reportRatio(
  name: string,
  [base = NaN, ours = NaN]: number[],
  unit: string,
  target: number,
): void {
  const ratio = ours / base;
  const comparison = `against ${figure(base, unit)}  ${ratio.toFixed(2)}×, target ${target}×`;
  console.log(
    `${name.padEnd(36)}${figure(ours, unit)}  ${comparison}: ${verdict(ratio <= target)}`,
  );
}

export function reportTime(name: string, [ms = NaN]: number[], target: number): void {
  console.log(
    `${name.padEnd(36)}${figure(ms, "ms")}  target ${target} ms: ${verdict(ms <= target)}`,
  );
}

export function reportGrowth(name: string, megabytes: number, target: number): void {
  console.log(
    `${name.padEnd(36)}${figure(megabytes, "MB")}  target ${target} MB: ${verdict(megabytes <= target)}`,
  );
}
