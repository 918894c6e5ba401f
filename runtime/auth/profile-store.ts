import { join } from "node:path";
import { z } from "zod";
import { ReactorError } from "../config/error.ts";
import { problemsOf, showProblem } from "../config/problem.ts";
import { fileDocument } from "../stores/files/file-document.ts";
import { fileNameOf } from "../stores/files/names.ts";
import type { Document, DocumentSpec, Stores } from "../stores/stores.ts";
import { profileSchema } from "./credentials.ts";

const fileSchema = z.looseObject({
  version: z.literal(1, "this pi-reactor reads only version 1").default(1),
  /** What OpenAI knows this installation by, once somebody has logged in to it. */
  deviceId: z.string().optional(),
  profiles: z.record(z.string(), profileSchema),
});

export type ProfileFile = z.output<typeof fileSchema>;

/** Where an agent's credentials and cooldowns are kept. */
export interface AgentPlace {
  readonly agentId: string;
  readonly agentDir: string;
  readonly stores: Pick<Stores, "document">;
}

export function agentDocument({ agentId, agentDir }: AgentPlace, name: string) {
  return { name: `agents/${fileNameOf(agentId)}/agent/${name}`, file: join(agentDir, `${name}.json`) };
}

export interface ProfileStore {
  readonly file: string;
  /** This machine's `auth-profiles.json`. */
  readonly local: Pick<Document<ProfileFile>, "read">;
  /** What all processes share and write to: that same file, or in a cluster the database. */
  readonly shared: Document<ProfileFile>;
}

export function openProfileStore(place: AgentPlace): ProfileStore {
  const { name, file } = agentDocument(place, "auth-profiles");
  const spec: DocumentSpec<ProfileFile> = {
    name,
    file,
    parse(stored = { profiles: {} }) {
      const { data, error } = fileSchema.safeParse(stored);
      if (!error) return data;
      const problems = problemsOf(error.issues).slice(0, 3).map(showProblem);
      throw new ReactorError("unreadable", `${file} is damaged (${problems.join("; ")}). Correct it or remove it.`);
    },
  };
  return { file, local: fileDocument(file, spec), shared: place.stores.document(spec) };
}
