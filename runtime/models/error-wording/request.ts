// The request is not one that this model or server can take.
import { anyOf, near } from "./phrase.ts";

/** These quote the names of a host's tools, which could be anything. */
export const BAD_TOOL = /invalid schema for|function ?declarations\[|tools\.\d{1,3}\./;

const PART = anyOf(
  /\b(param(eter)?s?|arguments?|field|property|roles?|messages|schema|grammar|image|content (part|type)|max tokens)\b(?!:)/,
  /\b(tools?|function (call|response)|system (message|prompt)|(assistant|user) (message|query|turn))\b/,
);
const WRONG = anyOf(
  /\b(invalid|illegal|malformed|missing|unknown|unrecognized|unsupported|duplicate|must|required|requires)\b/,
  /(not|nt) (support|allowed|permitted|valid|found)|(failed to|cannot|could not) (parse|pass|decode)|parsing/,
);

/** Plain enough to outweigh the status: local servers and resellers answer a bad request with a 500 or a 404. */
export const BAD_PART = anyOf(
  near(PART, WRONG, 30),
  /jinja|(prompt|chat) template|raise exception|at row \d{1,5}, column|item with id|previous response.{0,80}not found/,
  /input is not supported|found that (support|can handle)|\bno (tool (calls?|output)|user query)/,
);

/** With no status and nothing else to go by. */
export const MALFORMED = anyOf(
  WRONG,
  /incorrect|validation|bad request|unprocessable|deserialize|improperly|deprecated|not enabled|out of range/,
  /expected|cannot be|should (be|have)|may only|only supports?|not one of|supported range/,
  /not an? \w{1,12} model|at (most|least)|too (long|large|many|short)|exceeds/,
  /\b(messages|contents|input|tools)[.[]\d|in messages|signature|\bimage\b|cache control|schema|max tokens/,
  /tool (use|call|result|choice)|function (call|response)|参数|格式|不支持|不能为空/,
);
