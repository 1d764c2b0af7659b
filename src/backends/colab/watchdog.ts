import { DAY, MINUTE, SECOND } from "../../base/clock.js";
import { messageOf } from "../../base/errors.js";
import type { Parts } from "./parts.js";
import { amend, type Attempt, type OrderName, type RuntimeRecord, settle } from "./records.js";
import { deleteAndConfirm } from "./release.js";

const WAS_AWAY = 5 * SECOND;
const TIME_TO_FETCH = 2 * MINUTE;
const BY_HAND = "To end it by hand, open Colab and choose Runtime > Manage sessions.";

/** One round of holding the records against Google's list. It acts only on ids that they hold. */
export class Watchdog {
  constructor(
    private readonly parts: Parts,
    private readonly tenant: string,
    /** Resolves with whether there was a runtime to delete. */
    private readonly release: (order: OrderName) => Promise<boolean>,
  ) {}

  /** Rejects while a runtime that should be gone may still be there, so as to be tried again soon. */
  async round(): Promise<void> {
    const { records, api, clock, log } = this.parts;
    const watched = await records.watched(this.tenant);
    if (watched.length === 0) return;
    const listedAt = clock.now();
    const listed = await api.runtimeIds().catch((error: unknown) => {
      log.warn({ cause: messageOf(error) }, "Could not list the Colab runtimes.");
      return undefined;
    });
    const outcomes = await Promise.allSettled(
      watched.flatMap((record) => [
        this.checkCurrent(record, listed),
        this.checkFormer(record, listed, listedAt),
      ]),
    );
    for (const outcome of outcomes) if (outcome.status === "rejected") throw outcome.reason;
    await records.planWatch(this.tenant);
  }

  private async checkCurrent(
    { id }: RuntimeRecord,
    listed: ReadonlySet<string> | undefined,
  ): Promise<void> {
    const { records, api, clock } = this.parts;
    // Read again: while Google was listing, the run may have been given more time.
    const record = await records.get({ tenant: this.tenant, id, giveBackAt: 0 });
    const { attempt } = record;
    const order = this.orderOf(record);
    if (!attempt) return;
    if (clock.now() >= record.giveBackAt) {
      if (await this.isSpared(record, attempt)) return;
      const cause = "was still there when its time was over";
      await this.remove(id, attempt.runtimeId, cause, () => this.release(order));
    } else if (attempt.wasMade && !record.isClosed && listed && !listed.has(attempt.runtimeId)) {
      if (await api.runtime(attempt.runtimeId)) return;
      await records.note(order, settle(attempt, clock.now(), "found"));
    }
  }

  /** When the server has been away, a run may have outputs to fetch. It gets one short chance. */
  private async isSpared(record: RuntimeRecord, attempt: Attempt): Promise<boolean> {
    const { records, api, clock } = this.parts;
    const now = clock.now();
    if (record.isClosed || !attempt.wasMade || now < record.giveBackAt + WAS_AWAY) return false;
    if (attempt.overdueAt !== undefined) return now < attempt.overdueAt + TIME_TO_FETCH;
    if (!(await api.runtime(attempt.runtimeId))) return false;
    await records.note(this.orderOf(record), amend(attempt, { overdueAt: now }));
    return true;
  }

  private async checkFormer(
    record: RuntimeRecord,
    listed: ReadonlySet<string> | undefined,
    listedAt: number,
  ): Promise<void> {
    const { records, api } = this.parts;
    const cause =
      "turned up after Google had refused it or reported it gone, so no run's cost includes it";
    for (const { runtimeId } of record.former.filter((each) => listed?.has(each.runtimeId))) {
      await this.remove(record.id, runtimeId, cause, async () => {
        // A list can lag behind a deletion.
        if (!(await api.runtime(runtimeId))) return false;
        await deleteAndConfirm(api, runtimeId);
        return true;
      });
    }
    // An id is dropped once a list from after its time lacks it, or when Google gives none for a day.
    const isOver = ({ until }: { until: number }): boolean =>
      listedAt >= until + (listed ? 0 : DAY);
    await records.note(this.orderOf(record), (latest) =>
      latest.former.some(isOver)
        ? { ...latest, former: latest.former.filter((each) => !isOver(each)) }
        : latest,
    );
  }

  private async remove(
    orderId: string,
    runtimeId: string,
    cause: string,
    deletion: () => Promise<boolean>,
  ): Promise<void> {
    const { alert, log } = this.parts;
    const subject = `The Colab runtime ${runtimeId} of ${orderId}`;
    try {
      if (!(await deletion())) return;
    } catch (error) {
      await alert(this.tenant, {
        id: `colab-undeleted-${runtimeId}`,
        title: "A Colab runtime may still be billed",
        text:
          `${subject} should be gone, but that could not be made sure of: ${messageOf(error)} ` +
          `The server keeps trying. ${BY_HAND}`,
      });
      throw error;
    }
    log.warn({ order: orderId, runtime: runtimeId }, "The watchdog deleted a Colab runtime.");
    await alert(this.tenant, {
      id: `colab-deleted-${runtimeId}`,
      title: "A Colab runtime was left over, and is now deleted",
      text: `${subject} ${cause}. It is deleted, and there is nothing for you to do.`,
    });
  }

  private orderOf({ id, giveBackAt }: RuntimeRecord): OrderName {
    return { tenant: this.tenant, id, giveBackAt };
  }
}
