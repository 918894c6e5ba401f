import type { InputMessage } from "../../api.ts";
import { timeout } from "../../async/timeout.ts";
import { transformFile } from "../../attachments/transform-files.ts";
import { messageOf, ReactorError } from "../../config/error.ts";
import type { Origin, RunRequest } from "../../stores/run.ts";
import type { AgentServices } from "../agents/agent-services.ts";
import { checkRequest, withOwnData } from "./request.ts";

/** The message as the host's `transformInput` leaves it. One that throws, or gives no message in time, refuses it. */
export async function transformMessage(
  { hooks, settings }: Pick<AgentServices, "hooks" | "settings">,
  message: InputMessage,
  origin: Origin,
  signal?: AbortSignal,
): Promise<InputMessage> {
  if (!hooks.transformInput) return message;
  try {
    const transforming = Promise.try(hooks.transformInput, message, origin);
    const given = await timeout(transforming, { ms: settings.hookTimeoutSeconds * 1000, ref: true, signal });
    if (typeof given?.text !== "string") throw new Error("It must give a message, such as { ...message, text }.");
    return given;
  } catch (cause) {
    throw new ReactorError("rejected", `transformInput refused the message: ${messageOf(cause)}`, { cause });
  }
}

export async function transformRequest(
  agent: AgentServices,
  request: RunRequest,
  origin: Origin,
  signal?: AbortSignal,
): Promise<RunRequest> {
  if (!hasInputToTransform(agent, request)) return request;
  const message = { text: request.prompt, images: request.images, files: request.files };
  const { text: prompt, images, files } = await transformMessage(agent, message, origin, signal);
  const transformed = { ...request, prompt, images, files };
  checkRequest(transformed, agent.settings);
  const checked = withOwnData(transformed);
  if (!checked.files?.length) return checked;
  const passed = [];
  for (const file of checked.files) {
    const transform = async (text: string) =>
      (await transformMessage(agent, { text, fileName: file.name }, origin, signal)).text;
    passed.push(await transformFile(file, transform, signal));
  }
  return withOwnData({ ...checked, files: passed });
}

export function hasInputToTransform({ hooks }: AgentServices, { trigger, redo }: RunRequest): boolean {
  return hooks.transformInput !== undefined && trigger !== "compaction" && redo?.kind !== "regenerate";
}
