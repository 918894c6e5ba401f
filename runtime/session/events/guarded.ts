import { Observable, type Observer, type OperatorFunction, Subscriber, type Subscription } from "rxjs";

type Report = (error: unknown) => void;

/** Calls a host's function so that neither its throwing nor its rejecting reaches us or the process. */
export function shield<Args extends unknown[]>(callback: (...args: Args) => unknown, report: Report) {
  return (...args: Args): void => {
    try {
      const returned = callback(...args);
      if (returned instanceof Promise) returned.catch(report);
    } catch (error) {
      report(error);
    }
  };
}

/** RxJS rethrows a subscriber's error on a timer, which ends the process. This, and all piped from it, reports it. */
export class Guarded<T> extends Observable<T> {
  readonly #report: Report;

  constructor(source: Observable<T>, report: Report) {
    super((subscriber) => source.subscribe(subscriber));
    this.#report = report;
  }

  override subscribe(
    first?: Partial<Observer<T>> | ((value: T) => void) | null,
    onError?: ((error: unknown) => void) | null,
    onComplete?: (() => void) | null,
  ): Subscription {
    // An operator's own subscriber passes errors downstream, and must be able to unsubscribe synchronously.
    if (first instanceof Subscriber) return super.subscribe(first);
    const report = this.#report;
    const observer = first && typeof first === "object" ? first : { next: first, error: onError, complete: onComplete };
    return super.subscribe({
      next: shield((value: T) => observer.next?.(value), report),
      error: shield((error: unknown) => (observer.error ? observer.error(error) : report(error)), report),
      complete: shield(() => observer.complete?.(), report),
    });
  }

  // biome-ignore lint/suspicious/noExplicitAny: stands in for all of RxJS's overloads
  override pipe(...operators: OperatorFunction<any, any>[]): Observable<any> {
    return new Guarded(super.pipe(...(operators as [])), this.#report);
  }
}
