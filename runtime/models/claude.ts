/** 4.8 for `claude-opus-4-8`, `us.anthropic.claude-opus-4-8-v1` or `claude-opus-4.8`; 0 for Claude 3 and other models. */
export function claudeVersion(id: string): number {
  if (id.includes("claude-mythos-preview")) return 5;
  const [, major = 0, minor = 0] = /claude-[a-z]+-(\d\d?)(?!\d)(?:[.-](\d)(?!\d))?/.exec(id) ?? [];
  return Number(`${major}.${minor}`);
}
