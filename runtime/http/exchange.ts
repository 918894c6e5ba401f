// What a protocol's route is given, and what it gives back.
import type { Observable } from "rxjs";
import type { Runtime } from "../api.ts";
import type { Refusal } from "./refusal.ts";
import type { Sender } from "./sender.ts";

export type ServedRuntime = Pick<Runtime, "agent" | "decide" | "redact" | "sessions">;

export interface Exchange {
  readonly runtime: ServedRuntime;
  readonly sender: Sender;
  readonly request: Request;
  readonly query: URLSearchParams;
  /** The chat that the path names, or "". */
  readonly id: string;
  json(): Promise<unknown>;
  /** Tells the host of a fault that the client is told nothing about. */
  report(error: unknown): void;
}

/** An observable is sent as server-sent events. */
export type Route = (exchange: Exchange) => Promise<Response | Observable<string>>;

export interface Protocol {
  readonly routes: Readonly<Record<string, Route>>;
  readonly streamHeaders?: Readonly<Record<string, string>>;
  /** Words a refusal as this protocol's clients read one. */
  refuse(refusal: Refusal): Response;
}
