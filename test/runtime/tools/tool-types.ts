// Compiled by define-tool.test.ts, and never run.
import { expectTypeOf } from "vitest";
import { z } from "zod";
import { defineTool, type Session, type Tool } from "../../../runtime/index.ts";

const named = { name: "refund", description: "Refund an order." };

const tools: Tool[] = [
  defineTool({
    ...named,
    input: z.object({ order: z.string().transform(Number), cents: z.number().default(0) }),
    needsApproval: ({ cents }) => cents > 5000,
    execute(args, call) {
      expectTypeOf(args).toEqualTypeOf<{ order: number; cents: number }>();
      expectTypeOf(call.callId).toEqualTypeOf<string>();
      expectTypeOf(call.senderId).toEqualTypeOf<string | undefined>();
      return { refunded: true };
    },
  }),
  defineTool({
    ...named,
    input: {
      type: "object",
      properties: { ids: { type: "array", items: { type: "integer" } }, why: { enum: ["late", "broken"] } },
      required: ["ids"],
    },
    execute(args) {
      expectTypeOf(args.ids).toEqualTypeOf<number[]>();
      expectTypeOf(args.why).toEqualTypeOf<"late" | "broken" | undefined>();
      // @ts-expect-error The schema has no such property.
      return args.order;
    },
  }),
  { ...named, parameters: { type: "object" }, execute: async () => "A string will do." },
];

expectTypeOf(tools).toBeArray();

declare const session: Session;

const { output: triage } = await session.send("", { output: z.object({ day: z.string().transform(Number) }) }).result;
expectTypeOf(triage).toEqualTypeOf<{ day: number } | undefined>();

const { output: plain } = await session.regenerate({
  output: { type: "object", properties: { topic: { enum: ["bill", "bug"] } }, required: ["topic"] },
}).result;
expectTypeOf(plain?.topic).toEqualTypeOf<"bill" | "bug" | undefined>();
expectTypeOf((await session.send("").result).output).toBeUnknown();
