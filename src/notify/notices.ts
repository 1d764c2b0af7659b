import type { Collection } from "../store/store.js";
import { type Message, paragraph } from "./message.js";

export const NOTICE_TOPIC = "notice";

/** Something for the admins that is about no single record. It is told once for each id. */
export interface Notice {
  readonly id: string;
  readonly title: string;
  readonly text: string;
  readonly isGoodNews?: boolean;
}

export const notices: Collection<Notice> = {
  name: "notices",
  version: 1,
  indexes: {},
  isHistory: () => true,
};

export function noticeMessage({ id, title, text, isGoodNews }: Notice): Message {
  const thread = id.replace(/[^\w-]/g, "-");
  return { title, tone: isGoodNews ? "good" : "bad", thread, blocks: [paragraph(text)] };
}
