import { setTimeout as sleep } from "node:timers/promises";
import { formatSeconds } from "../base/format.js";
import { visible } from "../base/text.js";
import type { LogName } from "../runs/run.js";
import { hasEnded, type RunStatus } from "../runs/status.js";
import type { RunPosition } from "../runs/run-files.js";
import { type AgentClient, inCommandWords, runPath } from "./agent-client.js";
import { pastOutage } from "./outage.js";
import { warn } from "./output.js";
import { meter, ProgressLine, writeLog } from "./screen.js";

const SHORTEST_PAUSE_MS = 50;
const LONGEST_PAUSE_MS = 500;
/** With no new byte in between. A restart breaks one reading, not these many. */
const MAX_BROKEN_READS = 5;

const DOING: Readonly<Partial<Record<RunStatus, string>>> = {
  awaiting_approval: "waiting for an approval",
  starting: "getting a machine",
};

/** Copies one log of a run to the stream of the same name. */
class LogCopy {
  private readonly decoder = new TextDecoder();
  private offset = 0;

  constructor(
    private readonly client: AgentClient,
    private readonly id: string,
    private readonly name: LogName,
  ) {}

  async catchUp({ log_bytes }: RunPosition): Promise<void> {
    for (let failures = 0; this.offset < log_bytes[this.name]; failures++) {
      if (failures === MAX_BROKEN_READS) {
        throw new Error(`The server cannot send this run's ${this.name}. Its log has the cause.`);
      }
      const parts = await this.client.open(
        `${runPath(this.id)}/logs/${this.name}?offset=${this.offset}`,
      );
      try {
        for await (const part of parts) {
          await this.write(part);
          failures = 0;
        }
      } catch {
        // The server went away. The next reading goes on from the last byte that came.
      }
    }
  }

  private write(part: Buffer): Promise<void> {
    this.offset += part.length;
    const stream = process[this.name];
    if (!stream.isTTY) return writeLog(stream, part);
    return writeLog(stream, Buffer.from(visible(this.decoder.decode(part, { stream: true }))));
  }
}

function copiesOf(client: AgentClient, id: string): LogCopy[] {
  return [new LogCopy(client, id, "stdout"), new LogCopy(client, id, "stderr")];
}

/** Prints a run's logs as far as they have come. */
export async function printLogs(
  client: AgentClient,
  id: string,
  position: RunPosition,
): Promise<void> {
  if (position.removed) throw new Error(position.removed);
  for (const copy of copiesOf(client, id)) await copy.catchUp(position);
}

/** Shows a run until it has ended, and gives the ending. */
export async function follow(
  client: AgentClient,
  id: string,
  shows: { readonly logs: boolean; readonly progress: boolean },
): Promise<RunStatus> {
  const copies = shows.logs ? copiesOf(client, id) : [];
  const line = new ProgressLine();
  const startedAt = performance.now();
  let before: RunPosition | undefined;
  const catchUp = async (): Promise<RunPosition> => {
    const position = await client.get<RunPosition>(runPath(id));
    if (shows.logs && position.removed) throw new Error(position.removed);
    for (const copy of copies) await copy.catchUp(position);
    return position;
  };
  for (let pauseMs = SHORTEST_PAUSE_MS; ;) {
    const position = await pastOutage(catchUp);
    if (hasEnded(position.status)) {
      line.clear();
      return position.status;
    }
    if (shows.progress) {
      if (position.delay && position.delay !== before?.delay) warn(inCommandWords(position.delay));
      const seconds = Math.floor((performance.now() - startedAt) / 1000);
      line.show(describe(position), `${formatSeconds(seconds)}:`);
    }
    const isQuiet = JSON.stringify(position) === JSON.stringify(before);
    pauseMs = isQuiet ? Math.min(pauseMs * 1.2, LONGEST_PAUSE_MS) : SHORTEST_PAUSE_MS;
    before = position;
    await sleep(pauseMs);
  }
}

function describe({ status, progress }: RunPosition): string {
  const { fraction, message } = progress ?? {};
  const parts = [DOING[status] ?? status, typeof fraction === "number" && meter(fraction), message];
  return parts.filter(Boolean).join(" ");
}
