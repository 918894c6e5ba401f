// The errors that every implementation of the stores rejects with.
import { messageOf, ReactorError } from "../config/error.ts";

/** `action` completes "Could not …". An error that already names its cause passes through. */
export function storageError(action: string, cause: unknown): ReactorError {
  if (cause instanceof ReactorError) return cause;
  return new ReactorError("storage", `Could not ${action}: ${messageOf(cause)}`, { cause });
}

/** `storageError` for a promise's `catch`. */
export const failedTo = (action: string) => (cause: unknown) => Promise.reject(storageError(action, cause));

export function leaseLost(what: string): ReactorError {
  return new ReactorError(
    "lease_lost",
    `This process may no longer write ${what}: its lease was released, or taken over while the process stood still.`,
  );
}

export function storesClosed(): ReactorError {
  return new ReactorError("closed", "The stores are closed. Create a new runtime.");
}

export function newerFormat(what: string, version: number, supported: number): ReactorError {
  return new ReactorError(
    "newer_format",
    `${what} has format version ${version}, but this pi-reactor reads up to ${supported}. Upgrade pi-reactor.`,
  );
}
