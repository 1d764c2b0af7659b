import { formatMinutes, formatUnits } from "../base/format.js";
import {
  type Block,
  facts,
  type Message,
  paragraph,
  quoted,
  splitAtQuotes,
} from "../notify/message.js";
import type { Addressee, People } from "../notify/people.js";
import type { Approvals } from "./approvals.js";
import type { DecisionLinks } from "./links.js";
import { isBarred, mayHideAnAdmin } from "./own-request.js";
import { describeOutcome, type Request } from "./requests.js";
import { waysToDecide } from "./ways-to-decide.js";

interface RequestMessageParts {
  readonly approvals: Approvals;
  readonly links: DecisionLinks;
  readonly people: People;
  readonly timeZone: string | undefined;
}

/** What admins read about a request, in a message or on its page. */
export class RequestMessages {
  constructor(private readonly parts: RequestMessageParts) {}

  /** The request in full. It holds nothing that can decide. */
  async describe(tenant: string, request: Request): Promise<Message> {
    const blocks = await this.parts.approvals.subjectOf(request).describe(tenant, request);
    return messageAbout(request, [...askerNote(request, this.parts.people), ...blocks]);
  }

  /** The composer of `ASK_TOPIC`. */
  async ask(tenant: string, id: string, to: Addressee): Promise<Message | undefined> {
    const request = await this.parts.approvals.get(tenant, id);
    if (request.status !== "pending") return undefined;
    const message = await this.describe(tenant, request);
    const [known, written] = splitAtQuotes(message.blocks);
    const blocks = [...known, ...(await this.waysToDecide(tenant, request, to)), ...written];
    return { ...message, opensThread: true, blocks };
  }

  /** What the message of `ask` becomes: the same, with who decided in place of the buttons. */
  async askRevised(tenant: string, id: string, to: Addressee): Promise<Message | undefined> {
    const request = await this.parts.approvals.get(tenant, id);
    if (request.status === "pending") return this.ask(tenant, id, to);
    const outcome = outcomeMessage(request);
    const [known, written] = splitAtQuotes(outcome.blocks);
    const [asked, quotes] = splitAtQuotes((await this.describe(tenant, request)).blocks);
    return { ...outcome, blocks: [...known.slice(0, 1), ...asked, ...written, ...quotes] };
  }

  /** The composer of `REMINDER_TOPIC`. */
  async remind(tenant: string, id: string, to: Addressee): Promise<Message | undefined> {
    const request = await this.parts.approvals.get(tenant, id);
    if (request.status !== "pending") return undefined;
    return {
      title: `Reminder: ${askingTitle(request)}`,
      tone: "question",
      thread: request.subject.id,
      concerns: id,
      blocks: [
        paragraph("This still waits for a decision. The first message has it in full."),
        ...quorumNote(request),
        ...(await this.waysToDecide(tenant, request, to)),
      ],
    };
  }

  async reminderRevised(tenant: string, id: string, to: Addressee): Promise<Message> {
    return (await this.remind(tenant, id, to)) ?? this.outcome(tenant, id);
  }

  /** The composer of `OUTCOME_TOPIC`, for where the request's own message cannot be changed. */
  async outcome(tenant: string, id: string): Promise<Message> {
    return outcomeMessage(await this.parts.approvals.get(tenant, id));
  }

  private async waysToDecide(tenant: string, request: Request, to: Addressee): Promise<Block[]> {
    const { links, people, timeZone } = this.parts;
    const holder = { channel: to.channel, address: to.address };
    return waysToDecide(request, to, {
      url: to.isPersonal ? await links.mint(tenant, request.id, holder) : undefined,
      isUrlPublic: links.arePublic,
      decidingChannels: people.decidingChannels(),
      isOwn: isBarred(request, people, holder),
      takesAdminKey: !request.needsTwo && !isBarred(request, people),
      timeZone,
    });
  }
}

const UNREADABLE =
  "The request's details cannot be read just now. Look again later. The server's log has the cause.";

/** In place of `describe`, where that fails. */
export function withoutDetails(request: Request): Message {
  return messageAbout(request, [paragraph(UNREADABLE), facts({ Request: request.id })]);
}

function messageAbout(request: Request, blocks: readonly Block[]): Message {
  const isPending = request.status === "pending";
  return {
    title: isPending ? askingTitle(request) : request.title,
    tone: isPending ? "question" : "neutral",
    thread: request.subject.id,
    concerns: request.id,
    blocks: [...quorumNote(request), ...blocks],
  };
}

function askingTitle({ isUrgent, input, title, subject }: Request): string {
  const verb = input ? "Answer?" : subject.kind === "extension" ? "Extend?" : "Approve?";
  return `${isUrgent ? "Urgent. " : ""}${verb} ${title}`;
}

function quorumNote({ status, needsTwo, firstAssent: first }: Request): Block[] {
  if (status !== "pending" || !needsTwo) return [];
  if (!first) return [paragraph("Two different people must approve this. One denial ends it.")];
  const cap = first.minutes ? `, for ${extent(first.minutes, first.units)}` : "";
  return [paragraph(`${first.by.name} has approved${cap}. It needs one more person.`)];
}

const ASKER_UNKNOWN =
  "The agent's token has no mail address, so the gate cannot tell whether an admin asks. If it is your own agent, leave this to another admin. The identity provider should put the claim email in its tokens.";

function askerNote(request: Request, people: People): Block[] {
  const {
    status,
    agent: { person },
  } = request;
  if (status !== "pending" || !person) return [];
  if (mayHideAnAdmin(request, people)) return [paragraph(ASKER_UNKNOWN)];
  if (!isBarred(request, people)) return [];
  const rest = people.isOnlyDecider(person)
    ? "But no other can decide: add one, or set COLAB_GATE_SELF_APPROVAL=true."
    : "The admin key and the console cannot.";
  return [paragraph(`An agent of ${person} asks, so another admin must approve. ${rest}`)];
}

function extent(minutes: number, units: number | undefined): string {
  return `up to ${units ? `${formatUnits(units)} in ` : ""}${formatMinutes(minutes)}`;
}

const HEADLINES = {
  pending: "Pending",
  approved: "Approved",
  answered: "Answered",
  denied: "Denied",
  expired: "Expired",
  cancelled: "Withdrawn",
} as const;

/** Such as "It was approved by ana, for up to 20 min." */
export function outcomeSentence(request: Request): string {
  const { status, approvedMinutes, approvedUnits, revokedBy, terms } = request;
  if (status === "expired") return "Nobody decided in time, so the answer is no.";
  if (status === "cancelled") return "It was withdrawn.";
  const each = terms?.standing ? " a run" : request.subject.kind === "extension" ? " more" : "";
  const cap =
    approvedMinutes && !revokedBy ? `, for ${extent(approvedMinutes, approvedUnits)}${each}` : "";
  return `It was ${describeOutcome(request)}${cap}.`;
}

function outcomeMessage(request: Request): Message {
  const { id, status, revokedBy, title, notes, answer } = request;
  return {
    title: `${revokedBy ? "Called off" : HEADLINES[status]}: ${title}`,
    tone: "neutral",
    thread: request.subject.id,
    // A denial may yet call it off.
    concerns: status === "approved" ? id : undefined,
    blocks: [
      paragraph(`${outcomeSentence(request)} There is nothing left for you to do.`),
      facts({ Request: id }),
      ...quoted("The answer", answer?.toString(), "prose", "answer.txt"),
      ...quoted("The admin's note", notes, "prose", "note.txt"),
    ],
  };
}
