import type { Api, Model, SimpleStreamOptions, TranscriptContext } from "@earendil-works/pi-ai";
import { streamSimple } from "@earendil-works/pi-ai/api/bedrock-converse-stream";

/** Our stand-in for a key, where the AWS credential chain signs the request. */
const AMBIENT_CREDENTIALS = "<authenticated>";

let starting = 0;
let hostsMaxAttempts: string | undefined;

/** Calls Bedrock with no retries. */
export function streamBedrockOnce(model: Model<Api>, context: TranscriptContext, options: SimpleStreamOptions) {
  const restore = forbidRetries();
  // The SDK has read its settings by the time its HTTP handler listens for an abort.
  const signal = AbortSignal.any(options.signal ? [options.signal] : []);
  signal.addEventListener = (...args: Parameters<AbortSignal["addEventListener"]>) => {
    restore();
    EventTarget.prototype.addEventListener.apply(signal, args);
  };
  const stream = streamSimple(model as Model<"bedrock-converse-stream">, context, {
    ...options,
    signal,
    // pi sends whatever key it is given as a bearer token.
    apiKey: options.apiKey === AMBIENT_CREDENTIALS ? undefined : options.apiKey,
  });
  void stream.result().then(restore);
  return stream;
}

/**
 * pi passes the AWS SDK no retry setting, which leaves only the environment. The host's own AWS clients read the same
 * variable, so it is set only while a request of ours is being prepared.
 */
function forbidRetries(): () => void {
  if (starting++ === 0) hostsMaxAttempts = process.env.AWS_MAX_ATTEMPTS;
  process.env.AWS_MAX_ATTEMPTS = "1";
  let restored = false;
  return () => {
    if (restored) return;
    restored = true;
    if (--starting > 0) return;
    if (hostsMaxAttempts === undefined) delete process.env.AWS_MAX_ATTEMPTS;
    else process.env.AWS_MAX_ATTEMPTS = hostsMaxAttempts;
  };
}
