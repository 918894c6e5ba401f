import { context, SpanKind, SpanStatusCode, trace } from "@opentelemetry/api";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";
import { expect, onTestFinished, test } from "vitest";
import { hasGlobalTracer, traceRuns } from "../../../runtime/diagnostics/spans.ts";
import { gate, startBot, toolNamed } from "../../support/bot.ts";

function startSdk({ global = false } = {}) {
  const exporter = new InMemorySpanExporter();
  const sdk = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });
  if (global) sdk.register();
  onTestFinished(() => {
    trace.disable();
    context.disable();
  });
  return { sdk, spans: () => exporter.getFinishedSpans() };
}

test("a registered SDK gets the run, its attempts and its tools, under the span that sent the message", async () => {
  expect(hasGlobalTracer()).toBe(false);
  const { spans } = startSdk({ global: true });
  const { session } = await startBot({
    keys: ["a-0001", "b-0002"],
    tools: [toolNamed("look")],
    steps: [
      { fail: "rate_limit" },
      { toolCalls: [{ name: "look", id: "call_1", arguments: {} }], usage: { input: 10, output: 1 } },
      { text: "Done.", usage: { input: 5, output: 2, cacheRead: 100, cacheWrite: 20 } },
    ],
  });
  const [outer, sent] = trace
    .getTracer("host")
    .startActiveSpan("webhook", (span) => [span, session.send("Hi")] as const);
  const { meta } = await sent.result;

  const [refused, , tool, answered, run] = spans();
  expect(spans().map(({ name }) => name)).toEqual([
    "chat model",
    "chat model",
    "execute_tool look",
    "chat model",
    "invoke_agent main",
  ]);
  expect(spans().map((span) => span.parentSpanContext?.spanId)).toEqual([
    ...Array(4).fill(run.spanContext().spanId),
    outer.spanContext().spanId,
  ]);
  expect(refused).toMatchObject({
    kind: SpanKind.CLIENT,
    status: { code: SpanStatusCode.ERROR },
    attributes: { "error.type": "rate_limit", "pi_reactor.profile.id": "scripted:a-0001" },
  });
  expect(tool.attributes).toMatchObject({ "gen_ai.tool.name": "look", "gen_ai.tool.call.id": "call_1" });
  expect(answered.attributes).toMatchObject({
    "gen_ai.operation.name": "chat",
    "gen_ai.provider.name": "scripted",
    "gen_ai.request.model": "model",
    "gen_ai.usage.input_tokens": 125,
    "gen_ai.usage.cache_read.input_tokens": 100,
  });
  expect(run).toMatchObject({
    status: { code: SpanStatusCode.UNSET },
    attributes: { "gen_ai.conversation.id": meta.agentMeta.sessionId, "gen_ai.usage.output_tokens": 3 },
  });
  expect(run.events.map(({ name }) => name)).toContain("pi_reactor.rotated");
});

test("a planted key and the conversation's words are in no span", async () => {
  const { sdk, spans } = startSdk();
  const key = "sk-PLANTED-0123456789";
  const { runtime } = await startBot({
    api: "openai-completions",
    keys: [],
    config: { auth: { profiles: { "scripted:one": { provider: "scripted", type: "api_key", key } } } },
    steps: [{ text: "private", toolCalls: [{ name: key, arguments: { note: "private" } }] }, { fail: "auth" }],
  });
  traceRuns(runtime, sdk);
  await runtime.session(`chat ${key}`).send("private").result;

  const all = JSON.stringify(
    spans().map(({ name, attributes, status, events }) => ({ name, attributes, status, events })),
  );
  expect(all).not.toMatch(/PLANTED|private/);
  expect(
    spans()
      .slice(1)
      .map(({ attributes }) => attributes["error.type"]),
  ).toEqual(["tool_error", "auth", "auth"]);
  expect(spans().at(-1)?.status.message).toContain("[redacted]");
});

test("an aborted run and a refused message leave no span open", async () => {
  const { sdk, spans } = startSdk();
  const started = gate();
  const hang = () => new Promise(started.open);
  const { runtime, session } = await startBot({
    tools: [toolNamed("hang", hang)],
    steps: [{ toolCalls: [{ name: "hang", arguments: {} }] }],
  });
  traceRuns(runtime, sdk);
  session.send("Hi");
  await started.opened;
  await session.abort();
  await session.send("").result;
  expect(spans().map(({ name, attributes }) => [name, attributes["pi_reactor.run.status"]])).toEqual([
    ["chat model", undefined],
    ["execute_tool hang", undefined],
    ["invoke_agent main", "aborted"],
    ["invoke_agent main", "failed"],
  ]);
});
