// The model is not to be had, from this provider or with this key, though the key is good for others.
import { anyOf, inOrder } from "./phrase.ts";

/** A model, and up to four words for its name. */
const MODEL =
  /\b(models?|deployment|engine)\b(?! (turn|role|returned|output|response))[ :/=]{0,3}([^\s,]{0,120}[^\s,.] ){0,4}/;
const GONE = anyOf(
  /(not|nt) (be |been |currently )?(found|exist|registered|supported|accessible|deployed|loaded|enabled)/,
  /not (be |been )?(activated|open|allowed(?! to use)|served|configured|included|recogni[sz]ed|valid|in (the|your) )/,
  /\b(no longer|disabled|deactivated|unloaded|offline|paused|sunset|decommissioned|deprecated|retired|removed)\b/,
  /\b(discontinued|shut down|is invalid|is blocked|has ended)\b/,
);
/** Some name the model without calling it one. */
const FAMILY = /\b(claude|gpt|gemini|grok|llama|qwen|deepseek|kimi|glm|mistral)(?! (api|cli|code))/;
const DENIED = /\b(no|not|dont|doesnt|cannot|unable to)\b/;

export const NO_SUCH_MODEL = anyOf(
  inOrder(MODEL, GONE, 0),
  inOrder(FAMILY, /\b(no longer available|(was|been|is) (retired|deprecated|discontinued|decommissioned))/, 25),
  /(unknown|invalid|incorrect|unsupported|no such|not found( the)?|unavailable) model\b(?! (output|param|response))/,
  /not an? (valid|known|supported|chat) model|supported (api )?model names are|requested entity was not found/,
  /end of (its )?life|on-demand throughput isnt supported|non-serverless model/,
  /(promotion|preview|period) has ended|provider not provided/,
  /not found error.{0,30}model|no models? (is |are )?loaded|not found for account|not work with the specified model/,
  /(failed to load|could not (find|resolve)|unable to find|not support|not activated) (the |this )?(requested )?model/,
  // A router that knows of nobody who serves it.
  /no (allowed )?(endpoints?|providers?) (found|(are |is )?available|supported)|endpoint is (paused|disabled)/,
  inOrder(
    /\b(unknown|no|no available|no healthy) (provider|channel|route|deployment)s?\b/,
    /for (the |this )?model/,
    12,
  ),
  // The key is not entitled to it.
  inOrder(DENIED, inOrder(/\b(access|to use|entitled|(authorized|allowed|eligible) for)\b/, /\bmodels?\b/, 20), 20),
  /must be verified to use the model|model (use case|terms)|model access/,
  /access denied (for|to) (the |this )?model|model.{0,80}may not exist/,
  inOrder(/模型|model/, /不存在|未找到|已下线|未开通|未配置|已弃用/, 40),
  /无可用渠道|渠道不存在|(不存在的|不支持的?|无效的|未知的?|无权(使用|访问))该?此?(模型|model)/,
);

/** Z.ai sends this with a 429. */
export const NOT_IN_PLAN = /plan does not .{0,20}include/;

/** From a server that is failing, this means "not now". */
export const MODEL_UNAVAILABLE = inOrder(MODEL, /unavailable|not (currently )?available/, 0);

/** It is something in the request that the model lacks. */
export const NOT_THE_MODEL = /parameter|argument|with this model|denied on resource|found that (support|can handle)/;
