import type { CompactResult, Run, SendOptions, Session } from "../api.ts";
import { ReactorError } from "../config/error.ts";
import type { Redo } from "../stores/run.ts";
import type { SessionAddress } from "../stores/stores.ts";
import type { Agents } from "./agents/agents.ts";
import { refusedRun } from "./events/ended-run.ts";
import { requestOf, withoutNulls } from "./run/request.ts";
import { type HandleHost, SessionHandle } from "./session-handle.ts";

/**
 * A session of an agent that is neither configured nor given options, perhaps for a misspelt id. It can be read and
 * deleted. It calls no model until the agent is known, since that would be on the keys that all share.
 */
export class UnknownAgentSession extends SessionHandle {
  readonly #host: HandleHost;
  readonly #agents: Agents;

  constructor(host: HandleHost, address: SessionAddress, agents: Agents) {
    super(host, address, () => ({ agent: agents.services(address.agentId) }));
    this.#host = host;
    this.#agents = agents;
  }

  protected override start<Value>(prompt: string, options?: SendOptions, redo?: Redo): Run<Value> {
    if (this.#agents.isKnown(this.agentId)) return super.start(prompt, options, redo);
    return refusedRun(
      requestOf(this, false, prompt, withoutNulls(options)),
      this,
      this.#host.bus,
      this.#refusal(),
    ) as Run<Value>;
  }

  override async compact(...options: Parameters<Session["compact"]>): Promise<CompactResult> {
    if (!this.#agents.isKnown(this.agentId)) throw this.#refusal();
    return super.compact(...options);
  }

  #refusal(): ReactorError {
    const id = JSON.stringify(this.agentId);
    const remedy = `Check its spelling, add it to agents.list, or call runtime.agent(${id}, options) first.`;
    return new ReactorError("needs_agent", `The agent ${id} is unknown. ${remedy}`);
  }
}
