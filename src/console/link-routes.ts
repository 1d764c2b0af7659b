import { Hono } from "hono";
import type { AdminActions } from "../admin/actions.js";
import type { PerTenant } from "../base/per-tenant.js";
import { takeDecision } from "./deciding.js";
import { decisionHtml, unknownLinkPage } from "./decision-page.js";
import { page, PAGE_HEADERS } from "./layout.js";

/** The page behind a personal link. GET only shows, since mail scanners open every link. */
export function decisionRoutes(
  admin: AdminActions,
  timeZones: PerTenant<string | undefined>,
): Hono {
  return new Hono().on(["GET", "POST"], "/:token", async (c) => {
    const token = c.req.param("token");
    const holders = await Promise.all(timeZones.names.map((each) => admin.linkHolder(each, token)));
    const holder = holders.find(Boolean);
    if (!holder) return c.html(unknownLinkPage(), 404, PAGE_HEADERS);
    const { status, refusal } = await takeDecision(c.req, admin, holder);
    const described = await admin.request(holder.tenant, holder.requestId);
    const body = await decisionHtml({
      ...described,
      admin: holder.decider.name,
      timeZone: timeZones.of(holder.tenant),
      refusal,
    });
    return c.html(page(body), status, PAGE_HEADERS);
  });
}
