// Tool calls that wait for a person, as owners see and decide them in a chat.
import { z } from "zod";
import { escapedJson } from "../../../streams/escaped-json.ts";
import type { Run, Runtime } from "../../api.ts";
import type { Chat, OutboundReply } from "../../channels/channel.ts";
import { hasCode } from "../../config/error.ts";
import type { Approval } from "../../stores/run.ts";
import type { Stores } from "../../stores/stores.ts";
import { accessOf, ownersOf } from "./access.ts";
import { literal } from "./content.ts";
import { type Aliases, sourceOf } from "./conversation.ts";
import type { Outbound } from "./outbound.ts";

const MOST_LISTED = 10;

const ownerChatSchema = z.object({ version: z.literal(1), to: z.string().optional() });

/** All of the arguments, with nothing in them that could end the block, hide itself or turn the line around. */
function requestOf({ id, tool, args, senderName, senderId, sessionKey }: Approval): OutboundReply {
  const shown = escapedJson(args ?? {}, /[`\p{Cf}\p{Zl}\p{Zp}]/gu, 1);
  const asker = senderName ?? senderId;
  const origin = `${asker === undefined ? "" : ` for ${literal(`${asker}`)}`} in ${literal(sessionKey)}`;
  const [approve, deny] = [`/approve ${id}`, `/deny ${id}`];
  return {
    text: `${literal(tool)} waits for an owner's approval${origin}:\n\n\`\`\`json\n${shown}\n\`\`\`\n\nSend \`${approve}\` or \`${deny}\`.`,
    buttons: [
      { label: "Approve", text: approve },
      { label: "Deny", text: deny },
    ],
  };
}

interface Parts {
  readonly stores: Pick<Stores, "document" | "approvals">;
  readonly outbound: Outbound;
  readonly aliases: Aliases;
  report(text: string): void;
}

export class ChatApprovals {
  readonly #parts: Parts;

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** On some platforms a direct chat has an id of its own, which is learnt only when its owner writes. */
  async rememberOwner({ channel, to, groupId }: Chat, ids: readonly string[]): Promise<void> {
    if (groupId !== undefined || ids.includes(to ?? "")) return;
    for (const id of ids) {
      const record = this.#ownerChat(channel, id);
      if ((await record.read()).to !== to) await record.update(() => ({ version: 1, to }));
    }
  }

  /**
   * Asks where the call was made if an owner may be there, and unless an owner made it, asks the owners directly too.
   * Rejects while a platform is down, so that the runtime tells of it again.
   */
  async announce(approval: Approval, { config }: Runtime): Promise<void> {
    const { outbound, aliases, report } = this.#parts;
    const { id, chat, tool, sessionKey } = approval;
    const request = { ...requestOf(approval), id: `approval:${id}` };
    const source = sourceOf(approval);
    const access = source && accessOf(await aliases.conversationOf(source, config), config);
    const isOwners = Boolean(access?.allowed && access.isOwner);
    const channels = chat && ownersOf(chat.channel, config).length > 0 ? [chat.channel] : outbound.channelIds();
    const owners = channels.flatMap((channel) => ownersOf(channel, config).map((owner) => [channel, owner] as const));
    report(
      `${tool} waits for approval in ${sessionKey}.${owners.length > 0 ? "" : " No channel has an owner to ask."}`,
    );

    const direct = await Promise.all((isOwners ? [] : owners).map(([channel, owner]) => this.#chatOf(channel, owner)));
    const sending = direct.map((to) => outbound.tell(to, request));
    if (chat && source) {
      const waiting = { id: request.id, text: "That needs an owner's approval. I will go on when they have decided." };
      sending.push(outbound.tell(chat, isOwners || chat.groupId !== undefined ? request : waiting));
    }
    await Promise.all(sending);
  }

  /** In a group, only its own: the others may hold what its members should not see. */
  async list(runtime: Runtime, chat: Chat): Promise<{ answer: string; replies: OutboundReply[] }> {
    const isHere = ({ chat: its }: Approval) => its?.channel === chat.channel && its.to === chat.to;
    const waiting = (await runtime.approvals()).filter((approval) => chat.groupId === undefined || isHere(approval));
    const count = waiting.length === 1 ? "One call waits" : `${waiting.length || "No"} calls wait`;
    const answer = `${count} for approval.${waiting.length > MOST_LISTED ? ` These are the oldest ${MOST_LISTED}.` : ""}`;
    return { answer, replies: waiting.slice(0, MOST_LISTED).map(requestOf) };
  }

  /** Says what stands, which is an earlier decision if there was one. */
  async decide(runtime: Runtime, argument: string, approved: boolean): Promise<string> {
    const { stores, outbound } = this.#parts;
    const [, id = "", reason] = /^(\S*)\s*(.*)$/s.exec(argument) ?? [];
    const before = await stores.approvals.get(id);
    let run: Run;
    try {
      run = await runtime.decide(id, { approved, reason: reason || undefined });
    } catch (error) {
      if (hasCode(error, "approval_expired")) return "That has expired, so the call was refused.";
      if (hasCode(error, "unknown_approval")) return "Nothing waits under that id. `/approvals` lists what does.";
      throw error;
    }
    const stands = (before?.decision ?? (await stores.approvals.get(id))?.decision)?.approved ?? approved;
    if (before?.decision || stands !== approved) return `That was ${stands ? "approved" : "denied"} already.`;
    if (before?.origin.chat) void outbound.follow(before.origin.chat, run);
    return approved ? "Approved." : "Denied.";
  }

  async #chatOf(channel: string, owner: string): Promise<Chat> {
    return { channel, to: (await this.#ownerChat(channel, owner).read()).to ?? owner };
  }

  #ownerChat(channel: string, id: string) {
    return this.#parts.stores.document({
      name: `gateway/owners/${encodeURIComponent(channel)}/${encodeURIComponent(id)}`,
      parse: (stored) => ownerChatSchema.parse(stored ?? { version: 1 }),
    });
  }
}
