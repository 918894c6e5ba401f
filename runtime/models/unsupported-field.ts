// Tells "this server does not know that field" from a complaint about what the field holds.
import { anyOf, sentencesOf } from "./error-phrases.ts";
import { beforeEcho, partsOf } from "./error-text.ts";

/** Other names that errors give to a field, and refusals that do not name it at all. */
const ALIASES: Readonly<Record<string, string>> = {
  tools: "tools|tool (?:use|calls?|calling)|function (?:calls?|calling)",
  stream_options: "stream options(?:.include usage)?|include usage",
  response_format: "response format|output (?:config|format)(?:.format)?|text.format|structured outputs?|json mode",
};
const lacksTools = anyOf(["tools param requires | tool choice requires --enable* | not a tool capable"]);

const UNKNOWN = "unknown|unsupported|unrecogni[sz]ed|unexpected|extra|additional|extraneous|disallowed|no such";
const KIND =
  "(?:request |keyword |body )?(?:field|param|parameter|argument|property|properties|key|name|option)s?(?: s)?";
const LACKS = "not (?:currently |yet )?(?:support|accept|allow|recogni[sz]e)|found that support|no support for";
const UNWANTED =
  "unsupported|unknown|unexpected|unrecogni[sz]ed|not (?:currently |yet )?(?:an? )?(?:supported|allowed|permitted|recogni[sz]ed|accepted|implemented|enabled|available|known)";

/** The names before the one that is looked for, in a list: "unknown fields: seed, store". */
const LISTED = "(?:(?<=s )(?:[a-z.]+ ){0,8}?|body.)?";

/** The ways in which servers refuse the field `name`. */
const refusals = (name: string) => [
  `(?:${UNKNOWN}) ${KIND}(?: supplied| in (?:the )?(?:request|body|object))? ${LISTED}${name}`,
  `${name}(?: ${KIND})?(?: is| are| was| were)?(?: currently)? (?:${UNWANTED})`,
  `(?:${LACKS}) (?:the )?(?:${KIND} ${LISTED})?${name}(?! of type| type| with)`,
  `${KIND} (?:is |are )?not supported(?: (?:on|by|for) this model)? ${name}`,
  `invalid ${KIND} ${name}$`,
  // Pydantic, which most servers in Python check requests with.
  `${name} (?:msg )?extra (?:inputs|fields)|extra forbidden loc body ${name}`,
  `不支持.{0,6}${name}`,
];

/** From here on, a sentence lists what would have been right. */
const ADVICE = / (?:expected|did you mean|(?<!tool )use|(?:valid|allowed|supported) \w+ are) .*/;

/** The error is about one tool, one message or one value, and may quote it. */
const isAboutAValue = anyOf([
  "invalid/unsupported value | schema for | tools/messages/input/contents # | function declarations | failed to parse",
  "tool/function + named/called/schema/description",
]);

/** Servers have too many ways to dislike a schema to list, and the answer is checked whether or not it was sent. */
const NAMES_OUTPUT = /schema|grammar|format|output.?config|mime.?type|json.?mode|structured.?output|guided/i;

/** Which of the optional fields that were `sent` the error says the server does not support. */
export function unsupportedField(text: string, sent: readonly string[]): string | undefined {
  // Pydantic names the field in one part of the body and the fault in another, so it is also read as a whole.
  const whole = sentencesOf(
    beforeEcho(text)
      .replaceAll("\\", "")
      .replace(/\.(?=\d)/g, " "),
  );
  const sentences = [...partsOf(text).all, ...whole].map((sentence) => sentence.replace(ADVICE, ""));
  const isRefused = (field: string) => {
    const name = ALIASES[field] ?? field.replaceAll("_", " ");
    const refusal = new RegExp(refusals(`(?<![a-z-]|parallel )(?:${name})(?![a-z])`).join("|"));
    return sentences.some((sentence) => refusal.test(sentence)) || (field === "tools" && lacksTools(sentences));
  };
  // Each tool carries its own `strict`, so an error about that names a tool.
  const refused = sent.filter((field) => field === "strict" || !isAboutAValue(sentences)).find(isRefused);
  const mayBeOutput = sent.includes("output_schema") && NAMES_OUTPUT.test(beforeEcho(text));
  // "Function calling is not supported with JSON mode" must not cost the model its tools.
  return mayBeOutput && (refused === undefined || refused === "tools") ? "output_schema" : refused;
}
