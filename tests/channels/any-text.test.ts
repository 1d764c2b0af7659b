// Any Unicode text, of any length, in each place where an agent's words can stand. A stand-in
// refuses what its service would, and that fails the delivery.
import fc from "fast-check";
import { Parser } from "htmlparser2";
import { describe, expect, test } from "vitest";
import type { RequestView } from "../../src/approvals/request-view.js";
import { oneLine } from "../../src/base/text.js";
import { decisionHtml } from "../../src/console/decision-page.js";
import { type Block, facts, type Message, paragraph } from "../../src/notify/message.js";
import { describeWith } from "../backends/tools.js";
import { DiscordStandIn } from "../stand-ins/discord.js";
import { readHtml } from "../stand-ins/mail-shown.js";
import { hasDovecot, MailStandIn } from "../stand-ins/mail.js";
import { SendGridStandIn } from "../stand-ins/sendgrid.js";
import type { Service } from "../stand-ins/service.js";
import { SlackWebhookStandIn } from "../stand-ins/slack-webhook.js";
import { SlackStandIn } from "../stand-ins/slack.js";
import { TelegramStandIn } from "../stand-ins/telegram.js";
import { WebhookStandIn } from "../stand-ins/webhook.js";
import { cases, textOf } from "../support/property.js";
import { BOX_CLOSERS, LIVE_MARKUP, quote, reader } from "./hostile-text.js";
import { message, Rig, type StandIn } from "./rig.js";

const PIECES = [
  ...BOX_CLOSERS,
  ...LIVE_MARKUP,
  ...'&<>*_~|#-":\n '.split(""),
  "/stop",
  "https://evil.example",
  "a.py",
  ":smile:",
  "</textarea>",
  "<script>",
  "👩‍💻",
];
const short = textOf(PIECES, 5);
/** Up to lengths on either side of each service's limits. */
const anyLength = fc
  .tuple(short, fc.oneof(fc.nat(40), fc.nat(700), fc.nat(5000), fc.nat(30_000)))
  .map(([pattern, chars]) => "".padEnd(chars, pattern));
const syntax = fc.constantFrom("prose", "code", "diff");

const texts = (text: fc.Arbitrary<string>) =>
  fc.record({ title: text, value: text, words: text, label: text, quoted: text });
type Texts = Record<"title" | "value" | "words" | "label" | "quoted", string>;

function messageOf(written: Texts, kind: "prose" | "code" | "diff", ...more: Block[]): Message {
  return message(
    `About ${written.title}`,
    facts({ Cost: "12 units", File: written.value }),
    paragraph(`Note ${written.words}`),
    ...more,
    quote(`Text ${written.quoted}`, 0, kind),
  );
}

/** Telegram drops these marks itself. */
const withoutMarks = (text: string): string => text.replace(/[\u030a\u0333\u033f]/g, "");

function missingFrom(shown: string, { title, value, words, quoted }: Texts): string[] {
  const isShown = reader(withoutMarks(shown));
  return [title, value, words, quoted].filter((each) => !isShown(withoutMarks(each)));
}

/** It comes first, since mail has time for few cases. */
function example(text: string): [Texts, "code"][] {
  return [[{ title: "", value: text, words: text, label: text, quoted: text }, "code"]];
}

function properties(standIn: StandIn<Service>, count: number): void {
  test("short text reads as it was written, and does nothing", async () => {
    const rig = await Rig.start(standIn);
    const property = fc.asyncProperty(texts(short), syntax, async (written, kind) => {
      const { text, active } = await rig.deliver(messageOf(written, kind));
      expect({ active, missing: missingFrom(text, written), text }).toEqual({
        active: [],
        missing: [],
        text,
      });
    });
    await fc.assert(property, { ...cases(count), examples: example('<a href="x">\u202E&lt;') });
  });

  test("text of any length is accepted, keeps the cost and the buttons in view, and does nothing", async () => {
    const rig = await Rig.start(standIn);
    const property = fc.asyncProperty(texts(anyLength), syntax, async (written, kind) => {
      const buttons = [{ label: oneLine(`#1 ${written.label}`, 40), command: "answer #1" }];
      const offered: Block[] = rig.channel.listen ? [{ type: "buttons", buttons }] : [];
      const replyToken = rig.channel.isPersonal ? `cg_${"0".repeat(48)}` : undefined;
      const sent = { ...messageOf(written, kind, ...offered), replyToken };
      const { text, active, shown } = await rig.deliver(sent);
      expect(active).toEqual([]);
      // A longer title, which no request has, may take a whole message's room.
      expect(text).toContain(written.title.length <= 300 ? "12 units" : "About");
      expect(text).not.toMatch(/\p{Cs}|[\u202A-\u202E\u2066-\u2069]/u);
      expect(shown.buttons).toHaveLength(offered.length);
    });
    await fc.assert(property, { ...cases(count), examples: example("漢\u202E<".repeat(9000)) });
  });
}

describeWith("Dovecot", hasDovecot, "email by SMTP", () => properties(MailStandIn, 5));

describe.each<[string, StandIn<Service>]>([
  ["email by SendGrid", SendGridStandIn],
  ["Slack", SlackStandIn],
  ["Slack's webhook", SlackWebhookStandIn],
  ["Telegram", TelegramStandIn],
  ["Discord", DiscordStandIn],
  ["the signed webhook", WebhookStandIn],
])("%s", (_name, standIn) => {
  properties(standIn, 25);
});

test("no text adds an element or an attribute to the decision page, and each reads as written", async () => {
  const times = { created_at: "2027-03-10T22:00:00Z", expires_at: "2027-03-11T10:00:00Z" };
  const render = async (written: Texts, kind: "prose" | "code", form: number): Promise<string> => {
    const { label } = written;
    const forms: Partial<RequestView>[] = [
      { max_minutes: 30 },
      { input_type: "text" },
      { input_type: "choice", options: [label] },
      { status: "answered", answer: label, decided_by: label, admin_notes: `Note ${label}` },
    ];
    const request = { ...times, status: "pending", ...forms[form] } as RequestView;
    const refusal = { text: label, minutes: label, notes: label, answer: label };
    const described = { request, message: messageOf(written, kind) };
    return String(
      await decisionHtml({ ...described, is_whole: true, admin: label, timeZone: "UTC", refusal }),
    );
  };
  const skeletonOf = (html: string): string[] => {
    const tags: string[] = [];
    new Parser({
      onopentag: (tag, attributes) => void tags.push([tag, ...Object.keys(attributes)].join(" ")),
    }).end(html);
    return tags;
  };
  const plain = { title: "a", value: "a", words: "a", label: "a", quoted: "a" };
  const kinds = fc.constantFrom("prose", "code");
  const property = fc.asyncProperty(texts(short), kinds, fc.nat(3), async (written, kind, form) => {
    const html = await render({ ...written, value: `a ${written.value}` }, kind, form);
    expect(skeletonOf(html)).toEqual(skeletonOf(await render(plain, kind, form)));
    expect(missingFrom(readHtml(html).text, written)).toEqual([]);
  });
  await fc.assert(property, cases(200));
});
