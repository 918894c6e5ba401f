import { z } from "zod";
import { count, positive } from "./values.ts";

export const sandboxSchema = z.strictObject({
  mode: z.enum(["off", "non-main", "all"]).default("all"),
  scope: z.enum(["session", "agent", "shared"]).default("session"),
  workspaceAccess: z.enum(["none", "ro", "rw"]).default("rw"),
  backend: z.enum(["auto", "bubblewrap", "docker"]).default("auto"),
  /** Gives commands the network: with bubblewrap, the host's own. */
  network: z.boolean().default(false),
  /** Added to every command's environment. */
  env: z.record(z.string(), z.string()).default({}),
  limits: z
    .strictObject({
      fileMb: positive.default(1024),
      /** The defaults of these two depend on the disk's size. */
      workspaceMb: positive.optional(),
      reserveMb: count.optional(),
      memoryMb: positive.default(2048),
      /** Threads count too. */
      processes: positive.default(512),
      tmpMb: positive.default(1024),
    })
    .prefault({}),
  docker: z
    .strictObject({
      image: z.string().min(1).default("debian:stable-slim"),
      /** The name of a Docker network. It takes the place of `sandbox.network`. */
      network: z.string().min(1).optional(),
      /** These two take the place of `limits.processes` and `limits.memoryMb`. */
      pidsLimit: positive.optional(),
      memory: z.union([z.string().min(1), positive]).optional(),
      cpus: z.number().positive().optional(),
    })
    .prefault({}),
});

export type SandboxSettings = z.output<typeof sandboxSchema>;

export type SandboxLimits = SandboxSettings["limits"];

export const MB = 2 ** 20;
