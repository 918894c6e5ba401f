import type { FailureReason } from "../../machines/failure.ts";

/**
 * Providers' codes that mean one thing only. Broad ones, such as `rate_limit_error` or `invalid_request_error`, also
 * come with overloads and empty accounts, and are weighed with the wording. The numbers are Z.ai's and MiniMax's.
 */
const CODES: Partial<Record<FailureReason, string>> = {
  context_overflow:
    "context_length_exceeded request_too_large exceed_context_size_error model_max_prompt_tokens_exceeded 1261",
  quota:
    "insufficient_quota credit_balance_exhausted exceeded_current_quota_error billing_error billing_not_active billing_hard_limit_reached " +
    "usage_limit_reached usage_not_included budget_exceeded arrearage 1113 1304 1308 1309 1310 1314 2056",
  rate_limit: "rate_limit_exceeded throttling.ratequota throttling.allocationquota throttling.burstrate 1302 1303 1313",
  auth: "invalid_api_key api_key_invalid token_expired account_deactivated 2049",
  overloaded: "overloaded_error engine_overloaded_error server_is_overloaded service_tier_capacity_exceeded 1234 1312",
  timeout: "connection_error api_connection_error",
  model_not_found:
    "model_not_found model_not_supported model_decommissioned deploymentnotfound unknown_model 1211 1311",
  content_filter: "content_filter content_policy_violation cyber_policy data_inspection_failed 1301",
  invalid_request: "tool_use_failed invalid_encrypted_content invalid_function_parameters",
};

export const REASON_BY_CODE: ReadonlyMap<string, FailureReason> = new Map(
  Object.entries(CODES).flatMap(([reason, codes]) => codes.split(" ").map((code) => [code, reason as FailureReason])),
);
