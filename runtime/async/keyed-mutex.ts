/** Runs the tasks of one key one at a time and in order, and those of different keys side by side. */
export class KeyedMutex<Key = string> {
  readonly #last = new Map<Key, Promise<unknown>>();

  /** A task that fails does not hold up the next. */
  run<T>(key: Key, task: () => T | Promise<T>): Promise<T> {
    const result = (this.#last.get(key) ?? Promise.resolve()).then(task);
    const forget = () => this.#last.get(key) === ended && this.#last.delete(key);
    const ended: Promise<unknown> = result.then(forget, forget);
    this.#last.set(key, ended);
    return result;
  }

  isLocked(key: Key): boolean {
    return this.#last.has(key);
  }

  /** Resolves once the tasks given so far have ended. */
  async idle(): Promise<void> {
    await Promise.all(this.#last.values());
  }
}
