import { timingSafeEqual } from "node:crypto";
import { isIP } from "node:net";
import type { MiddlewareHandler } from "hono";
import { GateError } from "../base/errors.js";
import { sha256 } from "../base/ids.js";
import { KEY_SETTING, type Role } from "../config/keys.js";

/**
 * Keeps web pages out. A page's own requests carry its Origin, and one that has pointed its own
 * name at this address (DNS rebinding) carries that name as Host. An IP address cannot be rebound.
 */
export function sameSiteOnly(host: string, publicUrl: string | undefined): MiddlewareHandler {
  const publicSite = publicUrl ? new URL(publicUrl) : undefined;
  const names = new Set(["localhost", host.toLowerCase(), publicSite?.hostname]);
  return async (c, next) => {
    const own = new URL(c.req.url);
    if (!names.has(own.hostname) && !isIP(own.hostname.replace(/^\[|\]$/g, ""))) {
      const message = "This server does not answer to that name. COLAB_GATE_PUBLIC_URL adds one.";
      throw new GateError("forbidden", message);
    }
    const origin = c.req.header("origin");
    if (origin !== undefined && origin !== own.origin && origin !== publicSite?.origin) {
      throw new GateError("forbidden", "Requests from other sites' pages are refused.");
    }
    await next();
  };
}

export function requireKey(role: Role, key: string): MiddlewareHandler {
  const digest = (text: string): Buffer => Buffer.from(sha256(text));
  const expected = digest(key);
  return async (c, next) => {
    const [, given = ""] = /^Bearer +(\S+)$/i.exec(c.req.header("authorization") ?? "") ?? [];
    if (!timingSafeEqual(digest(given), expected)) {
      c.header("WWW-Authenticate", 'Bearer realm="colab-gate"');
      throw new GateError(
        "unauthorized",
        `This needs the ${role} key as a bearer token: the server's ${KEY_SETTING[role]}, or else ${role}.key in its home.`,
      );
    }
    await next();
  };
}
