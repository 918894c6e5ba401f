import { firstValueFrom } from "rxjs";
import { z } from "zod";
import { defineTool } from "../../../runtime/index.ts";
import { startBot } from "../../support/bot.ts";

export const refundCall = (cents: number, id?: string) => ({ name: "refund", arguments: { order: "17", cents }, id });

/** A desk whose model refunds when asked to, and otherwise says what it last heard. */
export async function startDesk({ calls = [refundCall(9000)], tools = [], ...options }: any = {}) {
  const refunds: any[] = [];
  const refund = defineTool({
    name: "refund",
    description: "Refund an order.",
    input: z.object({ order: z.string(), cents: z.number() }),
    needsApproval: ({ cents }) => cents > 5000,
    execute: (args, { senderId, callId }) => `Refunded ${refunds.push({ ...args, senderId, callId })}.`,
  });
  const respond = ({ prompt, toolResults }: any) =>
    toolResults.length > 0
      ? `Tool: ${toolResults.map(({ text }: any) => text).join(" ")}`
      : prompt.includes("Refund")
        ? { text: "One moment.", toolCalls: calls }
        : `Re: ${prompt}`;
  const bot = await startBot({ tools: [refund, ...tools], respond, ...options });
  async function ask(sendOptions = {}) {
    const run = bot.session.send("Refund order 17", { senderId: "u7", ...sendOptions });
    return { run, approval: await firstValueFrom(run.approvals$) };
  }
  return { ...bot, refund, refunds, ask };
}
