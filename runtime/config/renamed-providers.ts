const RENAMED = new Map([["azure-openai-responses", "azure"]]);

/** A provider under the name that pi gives it today. Configurations and stored profiles may hold an earlier one. */
export const currentProvider = (name: string) => RENAMED.get(name) ?? name;

/** The same for the provider that leads a model's name (`provider/id`) or a profile's (`provider:name`). */
export const withCurrentProvider = (name: string) => name.replace(/^[^/:]+/, currentProvider);

/** Where both names are given, the current one counts. */
export function keyedByCurrentProvider<T>(record: Record<string, T>): Record<string, T> {
  const entries = Object.entries(record).map(([key, value]) => {
    const current = withCurrentProvider(key);
    return [current, Object.hasOwn(record, current) ? record[current] : value];
  });
  return Object.fromEntries(entries);
}
