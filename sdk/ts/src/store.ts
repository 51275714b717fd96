/** A value that a UI can follow. A change makes a new value, so comparing references shows it. */
export interface Readable<T> {
  get(): T;
  /** Calls the listener after each change, until the function that it returns is called. */
  subscribe(listener: (value: T) => void): () => void;
}

export class Listeners<T> {
  readonly #all = new Set<(value: T) => void>();

  add(listener: (value: T) => void): () => void {
    this.#all.add(listener);
    return () => void this.#all.delete(listener);
  }

  /** A listener's failure is reported as uncaught, and stops neither the others nor the caller. */
  tell(value: T): void {
    for (const listener of [...this.#all]) {
      try {
        listener(value);
      } catch (error) {
        setTimeout(() => {
          throw error;
        });
      }
    }
  }
}

export class Store<T> implements Readable<T> {
  #value: T;
  readonly #listeners = new Listeners<T>();

  constructor(value: T) {
    this.#value = value;
  }

  // These two are bound, since frameworks take them apart from their object.
  readonly get = (): T => this.#value;
  readonly subscribe = (listener: (value: T) => void): (() => void) => this.#listeners.add(listener);

  set(value: T): void {
    this.#value = value;
    this.#listeners.tell(value);
  }

  patch(change: Partial<T>): void {
    this.set({ ...this.#value, ...change });
  }
}
