import type { Config } from "../config/schema.ts";
import { logToFile, type Observed } from "./log.ts";
import { hasGlobalTracer, traceRuns } from "./spans.ts";

/** What the host has asked for by naming a log file or registering an OpenTelemetry SDK. With neither, nothing listens. */
export function attachDiagnostics(runtime: Observed, { logging }: Config): void {
  if (logging.file) logToFile(runtime, logging.file, logging);
  if (hasGlobalTracer()) traceRuns(runtime);
}
