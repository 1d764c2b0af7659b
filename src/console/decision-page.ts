import { html } from "hono/html";
import type { DescribedRequest } from "../admin/actions.js";
import type { NotebookCell } from "../admin/console-port.js";
import type { RequestView } from "../approvals/request-view.js";
import { formatMinutes, formatTime, formatUnits } from "../base/format.js";
import { LIMITS } from "../base/limits.js";
import { oneLine } from "../base/text.js";
import { type Html, titleHtml } from "../notify/html.js";
import { quoted, splitAtQuotes } from "../notify/message.js";
import { blocksHtml } from "./code.js";
import { byClass, page } from "./layout.js";

export interface DecisionPage extends DescribedRequest {
  readonly admin: string;
  readonly timeZone: string | undefined;
  /** The console's: a notebook to show as cells, a field for the form, and a link to the run. */
  readonly cells?: readonly NotebookCell[];
  readonly hidden?: Html;
  readonly onward?: Html;
  /** Why the last decision was not taken, and what had been typed. */
  readonly refusal?: {
    readonly text: string;
    readonly minutes?: string;
    readonly units?: string;
    readonly notes?: string;
    readonly answer?: string;
  };
}

export async function decisionHtml(content: DecisionPage): Promise<Html> {
  const { request, message, refusal, onward } = content;
  const [known, written] = splitAtQuotes(message.blocks);
  const isPending = request.status === "pending";
  const note = quoted("The admin's note", request.admin_notes ?? "", "prose", "note.txt");
  const [before, after] = [
    await blocksHtml([...note, ...known]),
    await blocksHtml(written, content.cells),
  ];
  return html`
${titleHtml(message, byClass)}
${refusal && html`<p class="notice" role="alert">${refusal.text}</p>`}
${!isPending && html`<p class="notice" role="status">${outcome(request, content.timeZone)} ${onward}</p>`}
${isPending && request.approvals?.given_by.includes(content.admin) && html`<p class="notice" role="status">Your approval is noted. You can still lower the cap, or deny.</p>`}
${before}
${isPending && form(content)}
${after}`;
}

export function unknownLinkPage(): Html {
  return page(html`
${titleHtml({ title: "This link does not work", tone: "bad" }, byClass)}
<p class="paragraph">It may have been cut short, or its address is no longer an admin's. Copy it whole from the message, or run <code>colab-gate requests</code> on the server.</p>`);
}

// Enter in a field presses a form's first button, so that one is disabled: only a choice decides.
// What cannot be seen can only be denied.
function form({ request, is_whole, admin, timeZone, refusal, hidden }: DecisionPage): Html {
  return html`<form method="post" class="decision">
<button disabled hidden></button>${hidden}
${is_whole && termsField(request, refusal)}
<label>A note for the agent (optional)
<textarea name="notes" rows="2" maxlength="${LIMITS.textChars}">${refusal?.notes}</textarea></label>
<div class="choices">
${is_whole && html`<button class="yes" name="decision" value="approve">${request.input_type ? "Answer" : request.is_extension ? "Extend" : "Approve"}</button>`}
<button class="no" name="decision" value="deny" formnovalidate>${request.input_type ? "Decline" : "Deny"}</button>
</div>
<small>You decide as ${admin}. With no decision by ${formatTime(Date.parse(request.expires_at), timeZone)}, the answer is no.</small>
</form>`;
}

function termsField(
  { max_minutes, max_units, max_runs, budget_id, is_extension, input_type, options }: RequestView,
  refusal: DecisionPage["refusal"],
): Html | undefined {
  if (options) {
    const choice = (option: string, index: number): Html =>
      html`<label class="option"><input type="radio" name="answer" value="#${index + 1}" required> #${index + 1} ${option}</label>`;
    return html`<fieldset><legend>The agent's options</legend>${options.map(choice)}</fieldset>`;
  }
  if (input_type) {
    return html`<label>Your answer${input_type === "number" && ", a number"}
<textarea name="answer" rows="${input_type === "number" ? 1 : 3}" maxlength="${LIMITS.textChars}" required>${refusal?.answer}</textarea></label>`;
  }
  if (budget_id) {
    return html`<label>Fewer units (optional)
<input name="max_units" type="number" inputmode="decimal" step="any" min="0" max="${max_units}" placeholder="${max_units}" value="${refusal?.units}"></label>`;
  }
  if (max_minutes === undefined) return undefined;
  const label = is_extension
    ? "Less extra time, in minutes"
    : `A lower time cap ${max_runs ? "for each run, " : ""}in minutes`;
  return html`<label>${label} (optional)
<input name="max_minutes" type="number" inputmode="decimal" step="any" min="${LIMITS.minRunMinutes}" max="${max_minutes}" placeholder="${max_minutes}" value="${refusal?.minutes}"></label>`;
}

function outcome(request: RequestView, timeZone: string | undefined): string {
  const { status, decided_by, revoked_by, max_minutes, max_runs } = request;
  const when = formatTime(Date.parse(request.ended_at ?? request.expires_at), timeZone);
  const no =
    max_minutes === undefined || request.budget_id || request.is_extension || request.visit_id
      ? "The answer is no."
      : "It will not run.";
  if (revoked_by)
    return `Approved by ${decided_by} on ${when}, then called off by ${revoked_by}. ${no}`;
  if (status === "answered")
    return `Answered by ${decided_by} on ${when}: ${oneLine(String(request.answer), LIMITS.textChars)}`;
  if (status === "approved") {
    const approved = `Approved by ${decided_by} on ${when}`;
    if (max_minutes === undefined) return `${approved}.`;
    if (request.budget_id)
      return `${approved}, for up to ${formatUnits(request.max_units ?? 0)} in ${formatMinutes(max_minutes)}. You will get one summary.`;
    if (request.visit_id) return `${approved}, for ${formatMinutes(max_minutes)}.`;
    if (request.is_extension) return `${approved}, for ${formatMinutes(max_minutes)} more.`;
    const cap = `${approved}, for up to ${formatMinutes(max_minutes)}`;
    return max_runs ? `${cap} a run.` : `${cap}. You will be told how it ends.`;
  }
  if (status === "denied") return `Denied by ${decided_by} on ${when}. ${no}`;
  return `This request ${status === "expired" ? "expired" : "was withdrawn"} on ${when}. ${no}`;
}
