import { DunlinError, refusalOf } from "./errors.js";
import type { Ack, ClientFrame, ServerFrame } from "./frames.js";
import type { Socket } from "./socket.js";
import { after, type Timer } from "./wait.js";

/** Takes the answer to a frame. It is not called if the session ends first. */
export type OnAnswer = (answer: Ack | DunlinError) => void;

/** What the parts of a connection write through. */
export interface Wire {
  /** Writes a frame. One with a callback gets an id, which is returned. */
  write<Frame extends ClientFrame>(frame: Frame, onAnswer?: OnAnswer): number | undefined;
}

/** How a session ended. `final` says that another would end the same way. */
export interface Ending {
  error: DunlinError;
  final?: boolean;
}

export interface Timing {
  keepAliveMs: number;
  patienceMs: number;
}

const firstFinalCloseCode = 4500;
/** The slowest link whose backlog is not taken for a dead server: 16 KB a second. */
const slowestCharsPerMs = 16;

/** One socket's life: it frames, matches answers to requests, and notices a server that has gone silent. */
export class Session implements Wire {
  readonly ended: Promise<Ending>;
  readonly #socket: Socket;
  readonly #timing: Timing;
  readonly #waiting = new Map<number, OnAnswer>();
  #resolve?: (ending: Ending) => void;
  #lastId = 0;
  #charsSinceHeard = 0;
  #watchdog?: Timer;
  #suspicious = false;

  constructor(socket: Socket, timing: Timing, onFrame: (frame: ServerFrame) => void) {
    this.#socket = socket;
    this.#timing = timing;
    this.ended = new Promise((resolve) => {
      this.#resolve = resolve;
    });
    socket.onClose = () => this.#fail("the connection was lost");
    socket.onLines = (text) => {
      for (const line of text.split("\n")) if (line && this.#resolve) this.#take(line, onFrame);
      this.#charsSinceHeard = 0;
      this.#watch(this.#waiting.size > 0);
    };
    this.#watch(true);
  }

  write<Frame extends ClientFrame>(frame: Frame, onAnswer?: OnAnswer): number | undefined {
    const id = onAnswer && ++this.#lastId;
    if (id && onAnswer) this.#waiting.set(id, onAnswer);
    if (id && !this.#suspicious) this.#watch(true);
    const line = `${JSON.stringify({ ...frame, id })}\n`;
    this.#charsSinceHeard += line.length;
    if (this.#resolve) this.#socket.write(line);
    return id;
  }

  /** Pings now, as after a change of network, and ends the session unless something comes. */
  probe(): void {
    clearTimeout(this.#watchdog);
    if (!this.#resolve) return;
    this.#suspicious = true;
    this.write({ type: "ping", background: true });
    const allowed = this.#timing.patienceMs / 2 + this.#charsSinceHeard / slowestCharsPerMs;
    this.#watchdog = after(allowed, () => this.#fail("the server has gone silent"));
  }

  #fail(reason: string): void {
    this.end({ error: new DunlinError("no_answer", reason) });
  }

  end(ending: Ending): void {
    const resolve = this.#resolve;
    if (!resolve) return;
    this.#resolve = undefined;
    clearTimeout(this.#watchdog);
    this.#socket.close();
    resolve(ending);
  }

  #watch(owed: boolean): void {
    clearTimeout(this.#watchdog);
    if (!this.#resolve) return;
    this.#suspicious = owed;
    this.#watchdog = after(owed ? this.#timing.patienceMs / 2 : this.#timing.keepAliveMs, () => this.probe());
  }

  #take(line: string, onFrame: (frame: ServerFrame) => void): void {
    let frame: ServerFrame;
    try {
      frame = { ...JSON.parse(line) };
    } catch {
      this.#fail("the server sent a frame that is not JSON");
      return;
    }
    const onAnswer = this.#waiting.get(frame.id ?? 0);
    this.#waiting.delete(frame.id ?? 0);
    if (frame.type === "ack") onAnswer?.(frame);
    else if (frame.type !== "error") onFrame(frame);
    else if (frame.close_code) this.end({ error: refusalOf(frame), final: frame.close_code >= firstFinalCloseCode });
    else onAnswer?.(refusalOf(frame));
  }
}
