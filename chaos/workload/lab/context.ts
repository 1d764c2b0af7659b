// What the workspace makes of files and of runs. Each is read back after a kill.
import { PDFDocument } from "pdf-lib";
import type { Story } from "../player.js";
import { runThrough } from "../runs.js";

const DAYS = ["2200-01-01", "2200-01-02", "2200-01-03"];

const calendarOf = (uid: string, title: string): string =>
  `BEGIN:VCALENDAR\nVERSION:2.0\nBEGIN:VEVENT\nUID:${uid}\nSUMMARY:${title}\nDTSTART:22000101T100000Z\nRRULE:FREQ=DAILY;COUNT=3\nEND:VEVENT\nEND:VCALENDAR\n`;

export const contextStories: Record<string, Story> = {
  async pdf(player) {
    const { stage, client } = player;
    const label = player.newLabel();
    const pdf = await PDFDocument.create();
    pdf.addPage().drawText(label);
    const args = { title: "Paper", pdf_base64: await pdf.saveAsBase64(), idempotency_key: label };
    const { id = "" } = (await client.call<{ id: string }>("save_document", args)).data ?? {};
    await stage.nextKill();
    const read = async () =>
      (await client.call<{ content: string }>("get_item", { id })).data?.content ?? "gone";
    await player.readBack("PDFs", id, label, read);
  },

  /** The second import renames the series, and neither may be made twice. */
  async calendar(player) {
    const { stage, client } = player;
    const [uid, title] = [player.newLabel(), player.newLabel()];
    for (const name of [uid, title])
      await client.call("import_calendar", { ics: calendarOf(uid, name) });
    await stage.nextKill();
    // A bare date is read in the server's zone, which differs from one campaign to the next.
    const span = { type: "event", from: "2199-12-01", to: "2200-02-01" };
    const { items = [] } =
      (await client.call<{ items: Record<string, string>[] }>("list_items", span)).data ?? {};
    const wanted = DAYS.map((day) => `${title} ${day}`);
    await player.readBack("imported series", uid, wanted, () =>
      items.map((it) => `${it.title} ${it.start_time?.slice(0, 10)}`),
    );
    for (const id of new Set(items.map((it) => it.id)))
      await client.call("delete_item", { id }, ["not_found"]);
  },

  async dashboard(player) {
    const { stage, client } = player;
    const title = player.newLabel();
    const { id } =
      (await client.call<{ id: string }>("save_project", { title, idempotency_key: title })).data ??
      {};
    await client.call("update_status", { current_focus: title });
    await player.upload();
    const run = await runThrough(player, { capSeconds: 4 }, { project_id: id });
    await stage.nextKill();
    await player.readBack(
      "dashboards and projects",
      title,
      [title, run ? [run.id] : []],
      async () => {
        const dashboard = await client.call<{ focus: string }>("get_dashboard", {});
        const project = await client.call<{ runs?: { run_id: string }[] }>("get_item", { id });
        return [dashboard.data?.focus, project.data?.runs?.map(({ run_id }) => run_id) ?? []];
      },
    );
  },
};
