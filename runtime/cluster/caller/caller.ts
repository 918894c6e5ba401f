// The runtime that a host gets when its configuration names a cluster.
import { randomUUID } from "node:crypto";
import type { AgentOptions, Runtime, RuntimeOptions } from "../../api.ts";
import type { LoadedConfig } from "../../config/load.ts";
import { assembleRuntime } from "../../runtime.ts";
import { specOf } from "../agent-spec.ts";
import { Connection } from "../connection.ts";
import { removeCaller, renewCaller } from "../postgres/callers.ts";
import { RemoteSessions } from "./remote-sessions.ts";

export async function createCaller(options: RuntimeOptions, loaded: LoadedConfig, stateDir: string): Promise<Runtime> {
  const id = randomUUID();
  const connection = await Connection.open(loaded.config.cluster, id);
  const { database, stores } = connection;
  const given = new Map<string, AgentOptions>();
  const specFor = (agentId: string) => specOf(options, given.get(agentId));
  const leave = () => removeCaller(database, id).then(() => connection.close());
  let sessions!: RemoteSessions;

  try {
    await renewCaller(database, id);
    const runtime = assembleRuntime(options, {
      ...loaded,
      stateDir,
      stores: { ...stores, close: leave },
      drivers: (host, servicesOf) => (sessions = new RemoteSessions(host, connection, servicesOf, { id, specFor })),
    });
    await sessions.noteUnsettledRuns();
    return {
      ...runtime,
      agent(agentId, agentOptions) {
        const agent = runtime.agent(agentId, agentOptions);
        if (agentOptions) given.set(agentId, agentOptions);
        return agent;
      },
      // Workers restart interrupted runs and keep the schedule, with or without a caller.
      resume: () => sessions.adopt(id),
    };
  } catch (error) {
    sessions?.follower.close();
    await leave();
    throw error;
  }
}
