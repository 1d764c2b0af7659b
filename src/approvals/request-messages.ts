import { formatMinutes, formatTime } from "../base/format.js";
import type { Recipient } from "../notify/channel.js";
import {
  type Block,
  facts,
  type Message,
  paragraph,
  quoted,
  splitAtQuotes,
} from "../notify/message.js";
import type { Approvals } from "./approvals.js";
import type { DecisionLinks } from "./links.js";
import { describeOutcome, type Request } from "./requests.js";

/** What admins read about a request, in a message or on its page. */
export class RequestMessages {
  constructor(
    private readonly approvals: Approvals,
    private readonly links: DecisionLinks,
    private readonly timeZone: string | undefined,
  ) {}

  /** The request in full. It holds nothing that can decide. */
  async describe(tenant: string, request: Request): Promise<Message> {
    const blocks = await this.approvals.subjectOf(request).describe(tenant, request);
    const isPending = request.status === "pending";
    return {
      title: isPending ? `Approve? ${request.title}` : request.title,
      tone: isPending ? "question" : "neutral",
      thread: request.subject.id,
      blocks,
    };
  }

  /** The composer of `ASK_TOPIC`. */
  async ask(tenant: string, id: string, to: Recipient): Promise<Message | undefined> {
    const request = await this.approvals.get(tenant, id);
    if (request.status !== "pending") return undefined;
    const message = await this.describe(tenant, request);
    const url = await this.links.mint(tenant, id, to);
    const howToDecide: Block[] = [
      { type: "link", label: "Approve or deny", url },
      paragraph(
        `With no decision by ${formatTime(request.expiresAt, this.timeZone)}, the answer is no. The link is yours alone. On the server you can also run: colab-gate approve ${id}`,
      ),
    ];
    const [known, written] = splitAtQuotes(message.blocks);
    return { ...message, blocks: [...known, ...howToDecide, ...written] };
  }

  /** The composer of `APPROVED_TOPIC`, for the admins who did not decide. */
  async approved(tenant: string, id: string): Promise<Message> {
    const request = await this.approvals.get(tenant, id);
    return {
      title: `Approved: ${request.title}`,
      tone: "neutral",
      thread: request.subject.id,
      blocks: [
        paragraph(`It was ${describeOutcome(request)}. There is nothing left for you to do.`),
        facts({ "Time cap": formatMinutes(request.approvedMinutes ?? 0), Request: id }),
        ...quoted("The admin's note", request.notes, "prose", "note.txt"),
      ],
    };
  }
}
