import { WebStandardStreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/webStandardStreamableHttp.js";
import { FastMCPSession } from "fastmcp";
import { LIMITS } from "../base/limits.js";

type SessionOptions = ConstructorParameters<typeof FastMCPSession>[0];

/**
 * Answers one MCP request with a session of its own. Nothing outlives the request, so a restart
 * breaks no client, and no caller can take over another's session.
 */
export async function answerMcp(
  request: Request,
  options: Pick<SessionOptions, "name" | "version" | "instructions" | "tools" | "logger">,
): Promise<Response> {
  const session = new FastMCPSession({
    ...options,
    stateless: true,
    prompts: [],
    resources: [],
    resourcesTemplates: [],
  });
  const transport = new WebStandardStreamableHTTPServerTransport({
    enableJsonResponse: true,
    maxRequestBodySize: LIMITS.httpBodyBytes,
  });
  try {
    await session.connect(transport);
    return await transport.handleRequest(request);
  } finally {
    await session.close();
  }
}
