import { timeout } from "../../async/timeout.ts";
import { windowFault } from "../../context/window.ts";
import type { ModelSpec } from "../../models/model.ts";
import { resizeImage } from "../../pi/resize-image.ts";
import { fitImage } from "../../sandbox/images.ts";
import type { Workspace } from "../../sandbox/workspace.ts";
import type { ToolScope } from "../../tools/tool.ts";
import type { LiveRun } from "../run/live-run.ts";
import { isOwner } from "../run/request.ts";
import { type Briefing, brief } from "./briefing.ts";
import type { ReplyStream } from "./reply-stream.ts";
import { askAside, visionModels } from "./vision.ts";

/** One run's briefing for each model, made when that model is first needed. */
export class RunBriefings {
  readonly #made = new Map<string, Briefing>();
  readonly #run: LiveRun;
  readonly #workspace: Workspace;
  readonly #stream: ReplyStream;

  constructor(run: LiveRun, workspace: Workspace, stream: ReplyStream) {
    this.#run = run;
    this.#workspace = workspace;
    this.#stream = stream;
  }

  async for(model: ModelSpec, signal: AbortSignal): Promise<Briefing> {
    const { bindings, session } = this.#run;
    const briefing =
      this.#made.get(model.ref) ??
      (await timeout(brief(bindings.agent, this.#scope(model), session.record.pi?.hooks?.tools), { signal }));
    this.#made.set(model.ref, briefing);
    return briefing;
  }

  /** Only a model whose window cannot hold the prompt at all is left out. */
  async largeEnough(chain: readonly ModelSpec[], first: Briefing, prompt: string, signal: AbortSignal) {
    const { settings } = this.#run.bindings.agent;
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
    const run = this.#run;
    const { request, feed, bindings } = run;
    return {
      origin: feed.origin,
      request,
      isOwner: isOwner(request),
      model,
      workspace: this.#workspace,
      startCall: (call) => run.tools.start(call),
      noteSent: (text, mediaUrls) => this.#stream.noteSent(text, mediaUrls),
      async askVision(text, images, signal) {
        const fitted = await Promise.all(images.map(({ data }) => fitImage(data, resizeImage)));
        const question = { content: [{ type: "text" as const, text }, ...fitted] };
        const models = visionModels(bindings.agent, model);
        return askAside(run, models, question, signal);
      },
    };
  }
}
