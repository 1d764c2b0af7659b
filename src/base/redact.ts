import { TOKEN_PATTERN } from "./ids.js";

export type Redact = (text: string) => string;

const MASK = "[secret]";

/** Masks the given secrets, also as JSON and SMTP spell them, and every key or token of ours. */
export function redactor(secrets: readonly string[]): Redact {
  const spellings = secrets
    .flatMap((secret) => [
      secret,
      JSON.stringify(secret).slice(1, -1),
      Buffer.from(secret).toString("base64"),
    ])
    .sort((a, b) => b.length - a.length);
  return (text) =>
    spellings
      .reduce((masked, spelling) => masked.replaceAll(spelling, MASK), text)
      .replace(TOKEN_PATTERN, MASK);
}
