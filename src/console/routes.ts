import { type Context, Hono } from "hono";
import { html } from "hono/html";
import type { AdminActions, LinkHolder, TimerAction } from "../admin/actions.js";
import { type ConsoleActions, RUN_STATUSES, type SignIns } from "../admin/console-port.js";
import { attachment } from "../base/download.js";
import { GateError, HTTP_STATUS } from "../base/errors.js";
import type { PerTenant } from "../base/per-tenant.js";
import { type Decided, takeDecision } from "./deciding.js";
import { decisionHtml } from "./decision-page.js";
import { daysCsv, runsCsv } from "./exports.js";
import { CONSOLE_HEADERS } from "./layout.js";
import { auditScreen } from "./screens/audit.js";
import { healthScreen } from "./screens/health.js";
import { overviewScreen } from "./screens/overview.js";
import { runScreen } from "./screens/run.js";
import { runsScreen } from "./screens/runs.js";
import { SPANS, spendingScreen } from "./screens/spending.js";
import { timersScreen } from "./screens/timers.js";
import { requireSignIn, type SignedIn, signInRoutes, signOut } from "./sign-in.js";
import type { Screen, Visit } from "./visit.js";
import { heading } from "./widgets.js";

/** Whoever signed in had the admin key, which is no person. */
const CONSOLE: LinkHolder["decider"] = { name: "the console", via: "console" };
const USUAL_SPAN = 30;

interface ConsoleParts {
  readonly admin: AdminActions;
  readonly views: ConsoleActions;
  readonly signIns: SignIns;
  readonly timeZones: PerTenant<string | undefined>;
}

type Call = Context<SignedIn>;

export function consoleRoutes(parts: ConsoleParts): Hono<SignedIn> {
  const signedIn = requireSignIn(parts.signIns, parts.timeZones);
  return new Hono<SignedIn>()
    .route("/", signInRoutes(parts.signIns))
    .use("/", signedIn)
    .use("/console/*", signedIn)
    .route("/", screens(parts))
    .route("/console", downloads(parts))
    .route("/console", buttons(parts))
    .all("/console/*", () => {
      throw new GateError("not_found", "The console has no such page. Choose one from the menu.");
    })
    .onError((error, c) => {
      if (!(error instanceof GateError) || !c.var.visit) throw error;
      const body = html`${heading("That did not work")}<p class="notice" role="alert">${error.message}</p>`;
      return show(
        c,
        parts,
        { section: "Overview", title: "That did not work", body },
        HTTP_STATUS[error.code],
      );
    });
}

async function show(
  c: Call,
  { views }: ConsoleParts,
  screen: Screen,
  status: Decided["status"] = 200,
): Promise<Response> {
  const { visit } = c.var;
  return c.html(visit.page(screen, await views.glance(visit.tenant)), status, CONSOLE_HEADERS);
}

const spanOf = (c: Call): number =>
  SPANS.find((it) => String(it) === c.req.query("days")) ?? USUAL_SPAN;

function screens(parts: ConsoleParts): Hono<SignedIn> {
  const { admin, views } = parts;
  const showing =
    (make: (visit: Visit, tenant: string, c: Call) => Promise<Screen>) =>
    async (c: Call): Promise<Response> =>
      show(c, parts, await make(c.var.visit, c.var.visit.tenant, c));
  const after = (c: Call): string | undefined => c.req.query("after") || undefined;

  return new Hono<SignedIn>()
    .get(
      "/",
      showing(async (visit, tenant) =>
        overviewScreen(visit, {
          status: await admin.status(tenant),
          spend: await admin.spend(tenant),
          pending: await admin.pendingRequests(tenant),
          unfinished: await views.unfinishedRuns(tenant),
          unsettled: await views.unsettledUnits(tenant),
        }),
      ),
    )
    .on("GET", ["/console", "/console/"], (c) => c.redirect(c.var.visit.at("")))
    .get(
      "/console/runs",
      showing(async (visit, tenant, c) => {
        const status = RUN_STATUSES.find((each) => each === c.req.query("status"));
        return runsScreen(visit, await views.runs(tenant, status, after(c)), status);
      }),
    )
    .get(
      "/console/runs/:id",
      showing(async (visit, tenant, c) =>
        runScreen(visit, await views.run(tenant, c.req.param("id") ?? "")),
      ),
    )
    .get(
      "/console/timers",
      showing(async (visit, tenant, c) =>
        timersScreen(visit, await views.timers(tenant, after(c))),
      ),
    )
    .get(
      "/console/spending",
      showing(async (visit, tenant, c) =>
        spendingScreen(visit, await admin.spend(tenant), await admin.statistics(tenant, spanOf(c))),
      ),
    )
    .get(
      "/console/audit",
      showing(async (visit, tenant, c) => auditScreen(visit, await views.events(tenant, after(c)))),
    )
    .get(
      "/console/health",
      showing(async (visit, tenant) =>
        healthScreen(visit, await admin.status(tenant), await admin.health(tenant)),
      ),
    )
    .on(["GET", "POST"], "/console/requests/:id", async (c) => {
      const { visit } = c.var;
      const [{ tenant }, requestId] = [visit, c.req.param("id")];
      const { status, refusal } = await takeDecision(c.req, admin, {
        tenant,
        requestId,
        decider: CONSOLE,
      });
      if (c.req.method === "POST" && !refusal)
        return c.redirect(encodeURIComponent(requestId), 303);
      const described = await admin.request(tenant, requestId);
      const { run_id } = described.request;
      const content = await decisionHtml({
        ...described,
        admin: CONSOLE.name,
        timeZone: visit.timeZone,
        refusal,
        cells: described.is_whole ? await views.cells(tenant, requestId) : undefined,
        hidden: visit.csrfField(),
        onward: run_id ? visit.link(`runs/${run_id}`, "See the run") : undefined,
      });
      const body = html`<div class="body">${content}</div>`;
      return show(c, parts, { section: "Overview", title: "A request", body }, status);
    });
}

function downloads({ admin, views }: ConsoleParts): Hono<SignedIn> {
  return new Hono<SignedIn>()
    .get("/runs/:id/files", async (c) => {
      const name = c.req.query("name") ?? "";
      return attachment(name, await views.file(c.var.visit.tenant, c.req.param("id"), name));
    })
    .get("/runs/:id/logs/:log{(?:stdout|stderr)}", async (c) => {
      const log = c.req.param("log") as "stdout" | "stderr";
      return attachment(`${log}.log`, await views.log(c.var.visit.tenant, c.req.param("id"), log));
    })
    .get("/runs/:id/images", async (c) => {
      const image = await views.image(
        c.var.visit.tenant,
        c.req.param("id"),
        c.req.query("name") ?? "",
      );
      return c.body(Buffer.from(image.base64, "base64"), 200, {
        "Content-Type": image.mimeType,
        "Content-Security-Policy": "default-src 'none'; sandbox",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, max-age=3600",
      });
    })
    .get("/spending/days.csv", async (c) =>
      daysCsv(await admin.statistics(c.var.visit.tenant, spanOf(c))),
    )
    .get("/spending/runs.csv", (c) => runsCsv(views.runsSince(c.var.visit.tenant, spanOf(c))));
}

function buttons({ admin, views, signIns }: ConsoleParts): Hono<SignedIn> {
  /** Then shows the page that `next` names, so that a reload does not repeat it. */
  const doing =
    (
      act: (tenant: string, id: string, c: Call) => Promise<unknown>,
      next: (id: string) => string = () => "",
    ) =>
    async (c: Call): Promise<Response> => {
      const [{ visit }, id = ""] = [c.var, c.req.param("id")];
      await act(visit.tenant, id, c);
      return c.redirect(visit.at(next(encodeURIComponent(id))), 303);
    };
  return new Hono<SignedIn>()
    .post(
      "/pause",
      doing((tenant) => admin.setPaused(tenant, true, CONSOLE)),
    )
    .post(
      "/resume",
      doing((tenant) => admin.setPaused(tenant, false, CONSOLE)),
    )
    .post(
      "/runs/:id/stop",
      doing(
        (tenant, id) => admin.stopRun(tenant, id, CONSOLE),
        (id) => `console/runs/${id}`,
      ),
    )
    .post(
      "/budgets/:id/revoke",
      doing((tenant, id) => admin.revokeBudget(tenant, id, CONSOLE)),
    )
    .post(
      "/tabs/:id/close",
      doing((tenant, id) => admin.stopTab(tenant, id, CONSOLE)),
    )
    .post(
      "/timers/:id/:action{(?:pause|resume|cancel)}",
      doing(
        (tenant, id, c) =>
          admin.steerTimer(tenant, id, c.req.param("action") as TimerAction, CONSOLE),
        () => "console/timers",
      ),
    )
    .post(
      "/deliveries/:id/retry",
      doing(
        (tenant, id) => views.retryDelivery(tenant, id),
        () => "console/health",
      ),
    )
    .post("/sign-out", (c) => signOut(c, signIns));
}
