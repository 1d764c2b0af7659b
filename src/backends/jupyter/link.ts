import { EventEmitter, setMaxListeners } from "node:events";
import { SECOND } from "../../base/clock.js";
import { GateError, messageOf } from "../../base/errors.js";
import { MachineLostError } from "../../runs/backend.js";
import { JupyterApi } from "./api.js";
import { cellFor } from "./cell.js";
import type { JupyterAddress, JupyterHost } from "./host.js";
import { Place, type Session } from "./place.js";
import type { Action, Arguments, Value } from "./protocol.js";
import { KernelSocket, SilenceError } from "./socket.js";
import type { Timing } from "./timing.js";

const HELLO_EVERY = 200;
const EXECUTE_EVERY = 3 * SECOND;
const SILENCES_PER_KERNEL = 2;
const ASK_ATTEMPTS = 4;

/**
 * Has a cell waiting in a run's kernel and holds its socket, through dropped connections, expired
 * tokens and dead kernels, from its making until it is closed or the machine is lost.
 */
export class Link {
  readonly api: JupyterApi;
  /** The cell's latest word, while it is connected. */
  state: Value<"watch"> | undefined;
  /** How often the folder has changed, as far as is known. */
  changes = 0;
  /** Why this link is over. */
  ending: Error | undefined;

  private readonly place: Place;
  private readonly life = new AbortController();
  private readonly news = new EventEmitter().setMaxListeners(0);
  private socket: KernelSocket | undefined;
  private trouble: unknown;
  private silences = 0;

  constructor(
    private readonly host: JupyterHost,
    folder: string,
    private readonly timing: Timing,
    /** Only until it has been made once: a folder that goes was removed on purpose. */
    private makesFolder: boolean,
  ) {
    setMaxListeners(0, this.life.signal);
    this.api = new JupyterApi(host, timing, this.life.signal);
    this.place = new Place(this.api, folder);
    void this.hold();
  }

  close(ending = new Error("The connection to the machine was closed.")): void {
    this.ending ??= ending;
    this.state = undefined;
    this.life.abort();
    this.news.emit("news");
  }

  /** Unlike a call in the middle of a run, this does not wait out a fault that looks lasting. */
  async ready(): Promise<void> {
    const earlier = this.trouble;
    await this.connected(() => this.trouble !== earlier && this.trouble instanceof GateError);
  }

  async ask<A extends Action>(action: A, args: Arguments[A]): Promise<Value<A>> {
    for (let attempt = 1; ; attempt++) {
      const socket = await this.connected();
      try {
        return await socket.ask(action, args, this.timing.request);
      } catch (error) {
        if (socket.isOpen) throw error;
        if (attempt >= ASK_ATTEMPTS) throw this.ending ?? this.outOfReach(error);
      }
    }
  }

  /** Resolves once `isDone`, when the link is over, after `ms`, or when `signal` aborts. */
  until(isDone: () => boolean, ms: number, signal?: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const wake = (): void => {
        clearTimeout(timer);
        this.news.off("news", look);
        signal?.removeEventListener("abort", wake);
        resolve();
      };
      const look = (): void => {
        if (this.ending || signal?.aborted || isDone()) wake();
      };
      const timer = setTimeout(wake, ms);
      this.news.on("news", look);
      signal?.addEventListener("abort", wake);
      look();
    });
  }

  private async connected(givesUp = () => false): Promise<KernelSocket> {
    await this.until(() => this.socket?.isOpen || givesUp(), this.timing.patience);
    if (this.ending) throw this.ending;
    if (this.socket?.isOpen) return this.socket;
    throw givesUp() ? this.trouble : this.outOfReach(this.trouble ?? new SilenceError());
  }

  private outOfReach(cause: unknown): Error {
    return new Error(`The machine is out of reach for now. ${messageOf(cause)}`);
  }

  private async hold(): Promise<void> {
    for (let failures = 0; !this.ending; await this.api.pause(++failures)) {
      const began = performance.now();
      try {
        await this.follow(await this.connect());
      } catch (error) {
        // Only a connection that has lasted counts as a success, or a flapping one would spin.
        if (this.socket && performance.now() - began > this.timing.heartbeat) failures = 0;
        this.socket?.drop(new Error(messageOf(error)));
        this.socket = this.state = undefined;
        this.note(error);
        if (!this.ending) await this.host.recheck().catch((cause: unknown) => this.note(cause));
      }
    }
  }

  private note(trouble: unknown): void {
    if (trouble instanceof MachineLostError) return this.close(trouble);
    this.trouble = trouble;
    this.news.emit("news");
  }

  private async connect(): Promise<KernelSocket> {
    const address = await this.host.address();
    if (!this.makesFolder && !(await this.place.hasFolderAt(address))) {
      throw new MachineLostError("The run's folder is no longer on the Jupyter server.");
    }
    // The folder is made while the kernel starts.
    const [{ kernel }, cell] = await allOnceSettled([
      this.place.sessionAt(address),
      cellFor(this.place.folder),
      this.makesFolder ? this.place.makeFolderAt(address) : undefined,
    ]);
    this.makesFolder = false;
    try {
      const socket = await this.reach(address, kernel, cell);
      this.silences = 0;
      return socket;
    } catch (error) {
      // A kernel that hangs is replaced. The run does not depend on it.
      if (error instanceof SilenceError && ++this.silences % SILENCES_PER_KERNEL === 0) {
        await this.place.endSessions();
      }
      throw error;
    }
  }

  private async reach(
    address: JupyterAddress,
    kernel: Session["kernel"],
    cell: string,
  ): Promise<KernelSocket> {
    const { request, silence } = this.timing;
    const socket = await KernelSocket.connect(address, kernel.id, request, this.life.signal);
    // A busy kernel is likely running the cell already. One that restarts can lose it.
    if (kernel.execution_state !== "busy") socket.execute(cell);
    const repeat = setInterval(() => socket.execute(cell), EXECUTE_EVERY);
    await socket.greet(silence, HELLO_EVERY).finally(() => clearInterval(repeat));
    return socket;
  }

  /** The next question is asked only after an answer, so nothing piles up on either side. */
  private async follow(socket: KernelSocket): Promise<never> {
    const { heartbeat, silence } = this.timing;
    this.socket = socket;
    this.news.emit("news");
    for (let seen = ""; ;) {
      const state = await socket.ask(
        "watch",
        { seen, seconds: heartbeat / SECOND },
        heartbeat + silence,
      );
      if (state.version === seen) continue;
      seen = state.version;
      this.state = state;
      this.changes++;
      this.news.emit("news");
    }
  }
}

/** So that no request of a failed attempt is still under way during the next. */
async function allOnceSettled<T extends readonly unknown[] | []>(promises: T) {
  await Promise.allSettled(promises);
  return Promise.all(promises);
}
