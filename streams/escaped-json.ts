/** JSON with each match of `unsafe` written as an escape, so that it reads as the same value. */
export function escapedJson(value: unknown, unsafe: RegExp, indent?: number): string {
  const escaped = (sign: string) =>
    sign.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return JSON.stringify(value, null, indent).replace(unsafe, escaped);
}
