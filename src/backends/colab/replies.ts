// What we read of Google's replies. Protobuf JSON leaves out whatever is false, zero or empty.
import { z } from "zod";

const specKey = z.object({ variant: z.string(), accelerator: z.string(), shape: z.string() });
export type SpecKey = z.infer<typeof specKey>;

const status = z.object({
  code: z.number().default(0),
  message: z.string().default(""),
  /** The name of the code, in an HTTP error, where `code` is the HTTP status. */
  status: z.string().optional(),
  details: z.array(z.object({ reason: z.string().optional() })).default([]),
});
export type Status = z.infer<typeof status>;

export const errorReply = z.object({ error: status });

export const runtimeReply = z.object({
  connectionInfo: z
    .object({ url: z.url(), token: z.string(), expireTime: z.string().optional() })
    .optional()
    // A runtime that cannot be reached yet is still a runtime, and must be found to be released.
    .catch(undefined),
});
export type Runtime = z.infer<typeof runtimeReply>;

export const runtimesReply = z.object({
  runtimes: z.array(z.object({ name: z.string() })).default([]),
});

export const operationReply = z
  .object({
    name: z.string().optional(),
    done: z.boolean().default(false),
    metadata: z.object({ runtime: z.string().optional() }).optional(),
    error: status.optional(),
  })
  .refine(({ name, done }) => done || name);
export type Operation = z.infer<typeof operationReply>;

export const operationsReply = z.object({
  operations: z.array(operationReply).default([]),
  nextPageToken: z.string().optional(),
});

export const specsReply = z.object({
  runtimeSpecs: z
    .array(z.object({ key: specKey, eligible: z.boolean().default(false) }))
    .default([]),
});
export type Spec = z.infer<typeof specsReply>["runtimeSpecs"][number];

export const subscriptionReply = z.object({ tier: z.string().default("") });

export const anyReply = z.unknown();
