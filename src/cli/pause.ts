import { AdminClient } from "./admin-client.js";
import type { Context } from "./context.js";
import { print } from "./output.js";

export async function pause(context: Context): Promise<void> {
  await (await AdminClient.connect(context)).post("/pause");
  print("Paused. Runs that have started go on; no other starts until `colab-gate resume`.");
}

export async function resume(context: Context): Promise<void> {
  await (await AdminClient.connectToDecide(context, "resume")).post("/resume");
  print("Resumed. Queued runs start now.");
}
