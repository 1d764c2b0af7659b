/** Runs the work for each key one piece at a time, and lets a later piece cut in on earlier ones. */
export class Turns {
  private readonly queues = new Map<
    string,
    { last: Promise<unknown>; open: Set<AbortController> }
  >();

  take<T>(
    key: string,
    work: (signal: AbortSignal) => Promise<T>,
    signal?: AbortSignal,
  ): Promise<T> {
    const queue = this.queues.get(key) ?? { last: Promise.resolve(), open: new Set() };
    this.queues.set(key, queue);
    const controller = new AbortController();
    const abort = (): void => controller.abort(signal?.reason);
    if (signal?.aborted) abort();
    signal?.addEventListener("abort", abort);
    queue.open.add(controller);
    const turn = queue.last
      .then(() => work(controller.signal))
      .finally(() => {
        signal?.removeEventListener("abort", abort);
        queue.open.delete(controller);
        if (queue.open.size === 0) this.queues.delete(key);
      });
    queue.last = turn.catch(() => {});
    return turn;
  }

  /** Aborts the signal of each piece that is running or waiting. */
  interrupt(key: string, reason: Error): void {
    for (const controller of this.queues.get(key)?.open ?? []) controller.abort(reason);
  }
}
