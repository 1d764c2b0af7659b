import type { NodemailerError, Transporter } from "nodemailer";
import pLimit from "p-limit";
import { SECOND } from "../../base/clock.js";
import type { EmailSettings } from "../../config/settings.js";
import { type Attempt, type Channel, RefusedError } from "../../notify/channel.js";
import type { Message } from "../../notify/message.js";
import { renderMail } from "./mail.js";

const IMPLICIT_TLS_PORT = 465;

/** Mail over SMTP, one to each admin, since each has a link of their own. */
export class EmailChannel implements Channel {
  readonly name = "email";
  readonly admins: readonly string[];
  // Three connections in all, which is what Microsoft 365 allows. Mail that is only for information
  // has one of its own, so that no heap of it holds up a request or a run's outcome.
  private readonly important = pLimit(2);
  private readonly informative = pLimit(1);
  private transport: Promise<Transporter> | undefined;

  constructor(private readonly settings: EmailSettings) {
    this.admins = settings.admins;
  }

  async check(): Promise<void> {
    const transport = await (this.transport ??= this.createTransport());
    await transport.verify().catch((error: NodemailerError) => {
      throw explained(error);
    });
  }

  async send(to: string, message: Message, { id, signal }: Attempt): Promise<void> {
    const { from } = this.settings;
    const domain = from.slice(from.lastIndexOf("@") + 1);
    const mail = await renderMail(message);
    const transport = await (this.transport ??= this.createTransport());
    const inTurn = message.tone === "neutral" ? this.informative : this.important;
    await inTurn(async () => {
      signal.throwIfAborted();
      await transport.sendMail({
        ...mail,
        from: { name: "colab-gate", address: from },
        to,
        // The same on each attempt, so that a mailbox can drop a repeat.
        messageId: `<${id}@${domain}>`,
        references: `<${message.thread}@${domain}>`,
        headers: { "Auto-Submitted": "auto-generated", "X-Auto-Response-Suppress": "All" },
      });
    }).catch((error: NodemailerError) => {
      throw explained(error);
    });
  }

  private async createTransport(): Promise<Transporter> {
    const { createTransport } = await import("nodemailer");
    const { host, port, useTls, login } = this.settings;
    return createTransport({
      host,
      port,
      auth: login,
      secure: useTls && port === IMPLICIT_TLS_PORT,
      // Without this, a server that offers no STARTTLS would get the password in the clear.
      requireTLS: useTls,
      ignoreTLS: !useTls,
      dnsTimeout: 15 * SECOND,
      connectionTimeout: 15 * SECOND,
      greetingTimeout: 15 * SECOND,
      socketTimeout: 60 * SECOND,
      disableFileAccess: true,
      disableUrlAccess: true,
    });
  }
}

const SETTINGS_TO_CHECK: Readonly<Record<string, string>> = {
  EAUTH: "SMTP_USERNAME and SMTP_PASSWORD",
  ETLS: "SMTP_PORT and SMTP_USE_TLS",
  EDNS: "SMTP_HOST",
  ESOCKET: "SMTP_HOST and SMTP_PORT",
  ETIMEDOUT: "SMTP_HOST and SMTP_PORT",
  EENVELOPE: "HITL_ADMIN_EMAIL and SMTP_FROM_EMAIL",
};

function explained({ message, code, responseCode = 0 }: NodemailerError): Error {
  const settings = SETTINGS_TO_CHECK[code ?? ""];
  const text = settings ? `${message} (check ${settings})` : message;
  return responseCode >= 500 ? new RefusedError(text) : new Error(text);
}
