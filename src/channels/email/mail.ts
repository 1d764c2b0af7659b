import { html } from "hono/html";
import { oneLine } from "../../base/text.js";
import { excerpt } from "../../notify/excerpt.js";
import { blockHtml, PICTURE_ID, type Styler, STYLES, titleHtml } from "../../notify/html.js";
import type { Message } from "../../notify/message.js";
import { plainText } from "../../notify/plain-text.js";

/** For each quoted block. Gmail hides the end of a mail that is over 102 KB. */
const ROOM = { lines: 120, chars: 6000 };

const inline: Styler = (name) => html`style="${STYLES[name]}"`;

export interface Mail {
  readonly subject: string;
  readonly text: string;
  readonly html: string;
  readonly attachments: {
    filename: string;
    content: string | Buffer;
    contentType: string;
    cid?: string;
  }[];
}

export async function renderMail(whole: Message): Promise<Mail> {
  const { message, attachments } = excerpt(whole, ROOM);
  const page = await html`<!doctype html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width,initial-scale=1"></head>
<body style="margin:0"><div ${inline("body")}>
${titleHtml(message, inline)}
${message.blocks.map((block) => blockHtml(block, inline))}
</div></body>
</html>`;
  return {
    subject: `[colab-gate] ${oneLine(message.title, 220)}`,
    text: plainText(message),
    html: page.toString(),
    attachments: [
      ...attachments.map(({ filename, text }) => ({
        filename,
        content: text,
        contentType: "text/plain; charset=utf-8",
      })),
      ...message.blocks
        .filter((block) => block.type === "picture")
        .map(({ mimeType, base64 }) => ({
          filename: mimeType.replace("image/", "plot."),
          content: Buffer.from(base64, "base64"),
          contentType: mimeType,
          cid: PICTURE_ID,
        })),
    ],
  };
}
