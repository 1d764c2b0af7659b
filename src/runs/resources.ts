import { formatBytes } from "../base/format.js";
import { oneLine } from "../base/text.js";
import type { Resources } from "./run.js";

/** Such as "The NVIDIA A100 was idle 94% of the time, and held at most 1.2 GiB". */
export function describeGpuUse(gpu: NonNullable<Resources["gpu"]>): string {
  const idle = Math.round(gpu.idle_fraction * 100);
  return `The ${oneLine(gpu.name, 40)} was idle ${idle}% of the time, and held at most ${formatBytes(gpu.peak_memory_bytes)}`;
}
