// What Google knows of one Colab account, and the rules by which it makes runtimes.
import { randomUUID } from "node:crypto";
import type { SpecKey, Vm } from "./colab-vm.js";

const RUNTIME_ID = /^[a-z]([a-z0-9-]{0,61}[a-z0-9])?$/;
const UUID4 = /^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$/i;
const TYPE = "type.googleapis.com/google";

const STATUS_NAMES: Readonly<Record<number, string>> = {
  400: "INVALID_ARGUMENT",
  401: "UNAUTHENTICATED",
  403: "PERMISSION_DENIED",
  404: "NOT_FOUND",
  409: "ALREADY_EXISTS",
  429: "RESOURCE_EXHAUSTED",
  500: "INTERNAL",
  501: "UNIMPLEMENTED",
  503: "UNAVAILABLE",
};

/** A create that fails inside its operation. The code is a google.rpc.Code, by default 9. */
export interface CreateRefusal {
  readonly code?: number;
  readonly reason?: string;
  readonly message?: string;
}

function detailsOf(reason: string | undefined): object[] | undefined {
  const domain = "colaboratory.googleapis.com";
  return reason ? [{ "@type": `${TYPE}.rpc.ErrorInfo`, reason, domain }] : undefined;
}

export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly reason?: string,
  ) {
    super(message);
  }

  body(): object {
    const { status: code, message, reason } = this;
    const status = code === 400 && reason ? "FAILED_PRECONDITION" : STATUS_NAMES[code];
    return { error: { code, message, status, details: detailsOf(reason) } };
  }
}

export interface Operation {
  readonly name: string;
  readonly runtimeId: string;
  readonly spec: SpecKey;
  readonly version: string | undefined;
  /** Once it is done. */
  result?: { response: object } | { error: object };
}

function specsOf(variant: string, accelerator: string, ...shapes: string[]) {
  return shapes.map((shape) => ({
    key: { variant: `VARIANT_${variant}`, accelerator, shape: `SHAPE_${shape}` },
    eligible: true,
  }));
}

const isSame = (a: SpecKey, b: SpecKey): boolean =>
  a.variant === b.variant && a.accelerator === b.accelerator && a.shape === b.shape;

export class Account {
  tier = "SUBSCRIPTION_TIER_PRO_PLUS";
  balance = 100;
  /** How many runtimes it may have at once, a stranger's included. */
  maxRuntimes = Infinity;
  /** How many runtimes there can be at once, by accelerator. Without an entry, any number. */
  readonly capacity = new Map<string, number>();
  specs: { key: SpecKey; eligible: boolean }[] = [
    ...specsOf("CPU", "NONE", "STANDARD", "HIGHMEM"),
    ...specsOf("GPU", "T4", "STANDARD", "HIGHMEM"),
    ...specsOf("GPU", "L4", "HIGHMEM"),
    ...specsOf("GPU", "A100", "STANDARD", "HIGHMEM"),
    ...specsOf("GPU", "G4", "STANDARD"),
    ...specsOf("GPU", "H100", "STANDARD"),
    ...specsOf("TPU", "V5E1", "HIGHMEM"),
    ...specsOf("TPU", "V6E1", "HIGHMEM"),
  ];
  /** Google does not say how long it does. */
  remembersRequests = true;
  /** Whether a create's first answer is already its last. Otherwise, a wait or a list ends it. */
  finishesAtOnce = false;
  isHoldingCreates = false;
  readonly refusals: CreateRefusal[] = [];
  readonly vms: Vm[] = [];
  readonly operations: Operation[] = [];

  private readonly requests = new Map<string, Operation>();

  constructor(
    private readonly newVm: (id: string, spec: SpecKey, version: string | undefined) => Vm,
  ) {}

  alive(): Vm[] {
    return this.vms.filter((vm) => vm.isAlive);
  }

  find(id: string): Vm | undefined {
    return this.alive().find((vm) => vm.id === id);
  }

  create(query: URLSearchParams, body: unknown): Operation {
    const requestId = query.get("requestId");
    const runtimeId = query.get("runtimeId") ?? `r-${randomUUID()}`;
    if (requestId !== null && !UUID4.test(requestId)) {
      throw new HttpError(400, "request_id must be a UUID4.");
    }
    if (!RUNTIME_ID.test(runtimeId)) throw new HttpError(400, "runtime_id must follow RFC 1034.");
    const { spec, version } = parseRuntime(body);
    const known = this.remembersRequests && requestId ? this.requests.get(requestId) : undefined;
    if (known) return known;

    const operation: Operation = { name: `operations/${randomUUID()}`, runtimeId, spec, version };
    const isPending = this.operations.some((each) => each.runtimeId === runtimeId && !each.result);
    this.operations.push(operation);
    if (requestId) this.requests.set(requestId, operation);
    if (isPending || this.find(runtimeId)) {
      operation.result = { error: { code: 6, message: "The runtime already exists." } };
    } else if (this.finishesAtOnce) this.advance(operation);
    return operation;
  }

  /** Ends the operation, unless creates are held. */
  advance(operation: Operation): void {
    if (operation.result || this.isHoldingCreates) return;
    const refusal = this.refusals.shift() ?? this.refusalOf(operation.spec);
    if (refusal) {
      const { code = 9, reason, message = "The runtime cannot be created." } = refusal;
      operation.result = { error: { code, message, details: detailsOf(reason) } };
      return;
    }
    const vm = this.newVm(operation.runtimeId, operation.spec, operation.version);
    this.vms.push(vm);
    const type = `${TYPE}.colaboratory.v1beta.Runtime`;
    operation.result = { response: { "@type": type, ...runtimeJson(vm) } };
  }

  /** Google does not wait for anybody to ask before it ends a create. */
  catchUp(): void {
    for (const operation of this.operations) this.advance(operation);
  }

  private refusalOf(spec: SpecKey): CreateRefusal | undefined {
    const offered = this.specs.find(({ key }) => isSame(key, spec));
    if (!offered) return { code: 3, message: "There is no such runtime spec." };
    if (!offered.eligible) return { code: 7, message: "The user is not eligible for the spec." };
    if (this.alive().length >= this.maxRuntimes) return { reason: "TOO_MANY_ACTIVE_RUNTIMES" };
    const taken = this.alive().filter((vm) => vm.spec.accelerator === spec.accelerator).length;
    if (taken < (this.capacity.get(spec.accelerator) ?? Infinity)) return undefined;
    // Google's own word for this is not known.
    return spec.accelerator === "NONE" ? { code: 8 } : { reason: "ACCELERATOR_UNAVAILABLE" };
  }
}

function parseRuntime(body: unknown): { spec: SpecKey; version: string | undefined } {
  const { runtimeSpec, version, ...extra } = (body ?? {}) as Record<string, any>;
  const { variant, accelerator, shape, ...extraInSpec } = runtimeSpec ?? {};
  const isValid =
    /^VARIANT_(CPU|GPU|TPU)$/.test(variant) &&
    /^SHAPE_(STANDARD|HIGHMEM)$/.test(shape) &&
    typeof accelerator === "string" &&
    (version === undefined || typeof version === "string") &&
    Object.keys({ ...extra, ...extraInSpec }).length === 0;
  if (!isValid) throw new HttpError(400, "The body is not a Runtime with a whole runtime_spec.");
  return { spec: { variant, accelerator, shape }, version };
}

export function runtimeJson(vm: Vm): object {
  const { id, spec: runtimeSpec, version } = vm;
  return { name: `runtimes/${id}`, runtimeSpec, version, connectionInfo: vm.connectionInfo() };
}

export function operationJson({ name, runtimeId, result }: Operation): object {
  const type = `${TYPE}.colaboratory.v1beta.CreateRuntimeMetadata`;
  const metadata = { "@type": type, runtime: `runtimes/${runtimeId}` };
  return { name, metadata, done: result !== undefined, ...result };
}

/** As protobuf writes JSON: without what is false or empty. */
export function protobufJson(value: object): string {
  const isDefault = (field: unknown): boolean =>
    field === false || field === "" || (Array.isArray(field) && field.length === 0);
  return JSON.stringify(value, (_, field) => (isDefault(field) ? undefined : field));
}
