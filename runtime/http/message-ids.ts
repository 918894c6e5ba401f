// A client keeps its id for a message that it edits, but each run needs a `messageId` of its own.
import { randomUUID } from "node:crypto";
import { z } from "zod";
import type { HistoryItem } from "../context/history.ts";

const VERSION = /@[\da-f-]{36}$/;

/** Of a chat or a message. */
export const idSchema = z
  .string()
  .min(1)
  .max(256)
  .refine((id) => id.isWellFormed(), "must be valid Unicode");

export function newVersionOf(clientId: string): string {
  return `${clientId}@${randomUUID()}`;
}

export function clientIdOf({ id, messageId }: HistoryItem): string {
  return messageId?.replace(VERSION, "") ?? id;
}
