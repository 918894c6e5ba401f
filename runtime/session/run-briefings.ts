import { timeout } from "../async/timeout.ts";
import { windowFault } from "../context/window.ts";
import type { ModelSpec } from "../models/model.ts";
import { resizeImage } from "../pi/resize-image.ts";
import { fitImage } from "../sandbox/images.ts";
import type { Workspace } from "../sandbox/workspace.ts";
import type { ModelCall } from "../stores/run.ts";
import type { ToolScope } from "../tools/tool.ts";
import { type Briefing, brief } from "./briefing.ts";
import { isOwner, type Job } from "./job.ts";
import { ModelCaller } from "./model-caller.ts";
import type { SessionRecord } from "./session-record.ts";
import type { Speech } from "./speech.ts";
import { askAside, visionModels } from "./vision.ts";

interface BriefingParts {
  readonly job: Job;
  readonly session: SessionRecord;
  readonly workspace: Workspace;
  readonly speech: Speech;
  /** The run's bill, which its tools add to. */
  readonly calls: ModelCall[];
}

/** One run's briefing for each model, made when that model is first needed. */
export class RunBriefings {
  readonly #made = new Map<string, Briefing>();
  private readonly parts: BriefingParts;

  constructor(parts: BriefingParts) {
    this.parts = parts;
  }

  async for(model: ModelSpec, signal: AbortSignal): Promise<Briefing> {
    const { job, session } = this.parts;
    const briefing =
      this.#made.get(model.ref) ??
      (await timeout(brief(job.bindings.agent, this.#scope(model), session.pi?.hooks?.tools), { signal }));
    this.#made.set(model.ref, briefing);
    return briefing;
  }

  /** Only a model whose window cannot hold the prompt at all is left out. */
  async largeEnough(chain: readonly ModelSpec[], first: Briefing, prompt: string, signal: AbortSignal) {
    const { settings } = this.parts.job.bindings.agent;
    const faultOf = (model: ModelSpec, { fixedTokens }: Briefing) =>
      windowFault({ model, settings, fixedTokens, prompt });
    const roomy: ModelSpec[] = [];
    for (const model of chain) {
      // The first model's briefing is at hand, but a smaller model's own is fitted to its window.
      if (!faultOf(model, first) || !faultOf(model, await this.for(model, signal))) roomy.push(model);
    }
    if (roomy.length === 0) throw faultOf(first.model, first);
    return roomy;
  }

  #scope(model: ModelSpec): ToolScope {
    const { job, session, workspace, speech, calls } = this.parts;
    const { request, feed, bindings } = job;
    return {
      origin: feed.origin,
      request,
      isOwner: isOwner(request),
      model,
      workspace,
      noteSent: (text, mediaUrls) => speech.noteSent(text, mediaUrls),
      async askVision(text, images, signal) {
        const fitted = await Promise.all(images.map(({ data }) => fitImage(data, resizeImage)));
        const question = { content: [{ type: "text" as const, text }, ...fitted] };
        const models = visionModels(bindings.agent, model);
        return askAside(job, new ModelCaller(job, session, calls), models, question, signal);
      },
    };
  }
}
