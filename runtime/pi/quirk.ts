import type { Context } from "@earendil-works/pi-ai";
import type { ThinkLevel } from "../../machines/failure.ts";
import type { ModelSpec } from "../models/model.ts";

export type Payload = Record<string, unknown>;

export interface QuirkCall {
  readonly model: ModelSpec;
  readonly apiKey: string;
  readonly thinkLevel: ThinkLevel;
  /** The stream parameters that pi has no option for. */
  readonly extraParams: Payload | undefined;
}

/** Something that a provider needs and pi does not do. Each hook acts at one stage of the request. */
export interface Quirk {
  applies(model: ModelSpec): boolean;
  /** Defaults for pi's compatibility switches. The model's own win. */
  readonly compat?: Payload;
  /** Switches that hold whatever the catalogue says. */
  readonly forced?: Payload;
  address?(baseUrl: string): string;
  context?(context: Context): Context;
  payload?(payload: Payload, call: QuirkCall): void;
  headers?(headers: Record<string, string>, call: QuirkCall): void;
  body?(json: string): string;
}

export const BEDROCK = "bedrock-converse-stream";

/** Where a request keeps the fields that are the model's own. */
export function modelFields(payload: Payload, model: ModelSpec): Payload {
  return model.api === BEDROCK ? section(payload, "additionalModelRequestFields") : payload;
}

/** A copy that is safe to change: the object that was there may be the host's. */
export function section(payload: Payload, name: string): Payload {
  const copy = { ...(payload[name] as Payload | undefined) };
  payload[name] = copy;
  return copy;
}
