// Runs, model calls and tool calls as OpenTelemetry spans, by the GenAI semantic conventions (1.41). No span holds content.
import { createRequire } from "node:module";
import type * as Api from "@opentelemetry/api";
import type { Unsubscribable } from "rxjs";
import type { ModelCall, RunResult, Usage } from "../stores/run.ts";
import type { Observed } from "./log.ts";
import type { RuntimeEvent } from "./runtime-event.ts";

/** pi's names for providers, where the conventions have another. */
const PROVIDER_NAMES = new Map([
  ["amazon-bedrock", "aws.bedrock"],
  ["azure", "azure.ai.openai"],
  ["google", "gcp.gemini"],
  ["google-vertex", "gcp.vertex_ai"],
  ["mistral", "mistral_ai"],
  ["openai-codex", "openai"],
  ["xai", "x_ai"],
]);

/** Whether an SDK has been registered, found out without loading the API: this is where its copies meet. */
export function hasGlobalTracer(): boolean {
  return Reflect.get(globalThis, Symbol.for("opentelemetry.js.api.1"))?.trace !== undefined;
}

/** Traces a runtime's runs until it closes. A runtime does this itself for an SDK that was registered before it. */
export function traceRuns(runtime: Observed, provider?: Api.TracerProvider): Unsubscribable {
  const require = createRequire(import.meta.url);
  const api: typeof Api = require("@opentelemetry/api");
  const tracer = (provider ?? api.trace).getTracer("pi-reactor", require("pi-reactor/package.json").version);
  const runs = new Map<string, RunSpans>();
  return runtime.lifecycle$.subscribe((event) => {
    if (event.runId === undefined) return;
    const key = JSON.stringify([event.agentId, event.sessionKey, event.runId]);
    // A refused message has only an end, and a compaction by hand is never queued.
    const opens = event.type === "run_queued" || event.type === "run_start" || event.type === "run_end";
    if (opens && !runs.has(key)) runs.set(key, new RunSpans(api, tracer, runtime, event));
    runs.get(key)?.hear(event);
    if (event.type === "run_end") runs.delete(key);
  });
}

class RunSpans {
  readonly #run: Api.Span;
  readonly #inside: Api.Context;
  /** A tool may ask a vision model, so several calls can be open. */
  readonly #calls: { readonly span: Api.Span; readonly signature: string }[] = [];
  readonly #tools = new Map<string, Api.Span>();
  private readonly api: typeof Api;
  private readonly tracer: Api.Tracer;
  private readonly runtime: Observed;

  constructor(
    api: typeof Api,
    tracer: Api.Tracer,
    runtime: Observed,
    { agentId, sessionKey, runId, at }: RuntimeEvent,
  ) {
    this.api = api;
    this.tracer = tracer;
    this.runtime = runtime;
    const outside = api.context.active();
    this.#run = this.#start("invoke_agent", agentId, at, outside, {
      "gen_ai.agent.id": agentId,
      "gen_ai.agent.name": agentId,
      "pi_reactor.session.key": sessionKey,
      "pi_reactor.run.id": runId,
    });
    this.#inside = api.trace.setSpan(outside, this.#run);
  }

  hear(event: RuntimeEvent): void {
    const { at } = event;
    if (event.type === "call_start") {
      const span = this.#start("chat", event.model, at, this.#inside, {
        ...modelAttributes(event),
        "pi_reactor.profile.id": event.profileId,
        "pi_reactor.call.purpose": event.purpose,
        "pi_reactor.think_level": event.thinkLevel,
      });
      this.#calls.push({ span, signature: signatureOf(event) });
    } else if (event.type === "call_end") {
      this.#endCall(event.call, at);
    } else if (event.type === "tool_execution_start") {
      const { toolName, toolCallId } = event;
      const facts = { "gen_ai.tool.name": toolName, "gen_ai.tool.call.id": toolCallId, "gen_ai.tool.type": "function" };
      this.#tools.set(toolCallId, this.#start("execute_tool", toolName, at, this.#inside, facts));
    } else if (event.type === "tool_execution_end") {
      const span = this.#tools.get(event.toolCallId);
      this.#tools.delete(event.toolCallId);
      if (span) this.#end(span, at, {}, event.isError ? { code: "tool_error" } : undefined);
    } else if (event.type === "notice") {
      const { kind, reason, from, to } = event.notice;
      this.#run.addEvent(`pi_reactor.${kind}`, this.#clean({ reason, from, to }), at);
    } else if (event.type === "run_end") {
      this.#endRun(event.result, at);
    }
  }

  #endCall(call: ModelCall, at: number): void {
    const place = this.#calls.findIndex(({ signature }) => signature === signatureOf(call));
    const [open] = place < 0 ? [] : this.#calls.splice(place, 1);
    if (!open) return;
    const { outcome, error, status, usage, cost } = call;
    const facts = { ...usageAttributes(usage, cost), "pi_reactor.call.outcome": outcome };
    const failure = outcome === "ok" || outcome === "aborted" ? undefined : { code: outcome, message: error };
    this.#end(open.span, at, { ...facts, "http.response.status_code": status }, failure);
  }

  #endRun({ status, error, trigger, meta: { agentMeta } }: RunResult, at: number): void {
    for (const span of [...this.#calls.map(({ span }) => span), ...this.#tools.values()]) span.end(at);
    const facts = {
      ...(agentMeta.model && modelAttributes(agentMeta)),
      ...usageAttributes(agentMeta.usage, agentMeta.cost),
      "gen_ai.conversation.id": agentMeta.sessionId || undefined,
      "pi_reactor.run.trigger": trigger,
      "pi_reactor.run.status": status,
    };
    this.#end(this.#run, at, facts, error);
  }

  #start(operation: string, subject = "", startTime: number, parent: Api.Context, facts: Api.Attributes): Api.Span {
    const kind = operation === "chat" ? this.api.SpanKind.CLIENT : this.api.SpanKind.INTERNAL;
    const attributes = this.#clean({ "gen_ai.operation.name": operation, ...facts });
    const name = `${operation} ${this.runtime.redact(subject)}`;
    return this.tracer.startSpan(name, { kind, startTime, attributes }, parent);
  }

  #end(span: Api.Span, at: number, facts: Api.Attributes, failure?: { code: string; message?: string }): void {
    span.setAttributes(this.#clean({ ...facts, "error.type": failure?.code }));
    const message = failure?.message && this.runtime.redact(failure.message);
    if (failure) span.setStatus({ code: this.api.SpanStatusCode.ERROR, message });
    span.end(at);
  }

  #clean(attributes: Api.Attributes): Api.Attributes {
    const given = Object.entries(attributes).filter(([, value]) => value !== undefined);
    return Object.fromEntries(
      given.map(([name, value]) => [name, typeof value === "string" ? this.runtime.redact(value) : value]),
    );
  }
}

function signatureOf({ purpose, model, profileId }: Pick<ModelCall, "purpose" | "model" | "profileId">): string {
  return `${purpose} ${model} ${profileId}`;
}

function modelAttributes({ provider, model }: Pick<ModelCall, "provider" | "model">): Api.Attributes {
  return { "gen_ai.provider.name": PROVIDER_NAMES.get(provider) ?? provider, "gen_ai.request.model": model };
}

/** The conventions count cached tokens as input too, and pi does not. */
function usageAttributes({ input, output, cacheRead, cacheWrite }: Usage, cost: number | undefined): Api.Attributes {
  return {
    "gen_ai.usage.input_tokens": input + cacheRead + cacheWrite,
    "gen_ai.usage.output_tokens": output,
    "gen_ai.usage.cache_read.input_tokens": cacheRead,
    "gen_ai.usage.cache_creation.input_tokens": cacheWrite,
    "pi_reactor.cost_usd": cost,
  };
}
