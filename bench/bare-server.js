// The baseline: one fastmcp echo tool on our listener, and nothing else. Plain JavaScript, so that
// no TypeScript loader adds to its start time or memory.
import { z } from "zod";
import { listen } from "../dist/server/listener.js";
import { answerMcp } from "../dist/server/mcp-session.js";

const echo = {
  name: "echo",
  parameters: z.object({ text: z.string() }),
  /** @param {{ text: string }} args @returns {Promise<string>} */
  execute: async ({ text }) => text,
};

const listener = await listen("127.0.0.1", 0);
listener.serve((request) =>
  request.method === "POST"
    ? answerMcp(request, { name: "bare", version: "1.0.0", logger: console, tools: [echo] })
    : new Response(null, { status: 405 }),
);
console.log(listener.url);
