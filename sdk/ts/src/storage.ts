/** Where a connection keeps its cursors and its outbox. Values are strings, and calls take effect in order. */
export interface Storage {
  /** Gives the entries whose keys start with `prefix`, in any order. */
  list(prefix: string): Promise<[key: string, value: string][]>;
  set(key: string, value: string): Promise<void>;
  delete(key: string): Promise<void>;
}

/** Lasts as long as the object does. It is the default where there is no IndexedDB. */
export function memoryStorage(): Storage {
  const entries = new Map<string, string>();
  return {
    list: async (prefix) => [...entries].filter(([key]) => key.startsWith(prefix)),
    set: async (key, value) => void entries.set(key, value),
    delete: async (key) => void entries.delete(key),
  };
}

/** The default in a browser. */
export function indexedDBStorage(name = "dunlin"): Storage {
  const table = "entries";
  const opened = new Promise<IDBDatabase>((resolve, reject) => {
    const request = indexedDB.open(name, 1);
    request.onupgradeneeded = () => request.result.createObjectStore(table);
    request.onsuccess = () => resolve(request.result);
    request.onerror = () => reject(request.error);
  });
  const transact = async <T>(mode: IDBTransactionMode, ask: (store: IDBObjectStore) => IDBRequest<T>) => {
    const transaction = (await opened).transaction(table, mode);
    const request = ask(transaction.objectStore(table));
    return new Promise<T>((resolve, reject) => {
      transaction.oncomplete = () => resolve(request.result);
      transaction.onabort = () => reject(transaction.error);
    });
  };
  return {
    list: (prefix) => transact("readonly", (store) => store.getAll(IDBKeyRange.bound(prefix, `${prefix}\uffff`))),
    set: async (key, value) => void (await transact("readwrite", (store) => store.put([key, value], key))),
    delete: (key) => transact("readwrite", (store) => store.delete(key)),
  };
}

const formatVersion = 1;

/** One user's part of a storage, as versioned JSON. Its calls wait until the user is known. */
export class Shelf {
  readonly #storage: Storage;
  readonly #prefix: Promise<string>;
  #cleared = false;

  constructor(storage: Storage, prefix: Promise<string>) {
    this.#storage = storage;
    this.#prefix = prefix;
  }

  async list<T>(prefix: string): Promise<T[]> {
    const entries = await this.#storage.list((await this.#prefix) + prefix);
    return entries.map(([, text]) => {
      const { version, value }: { version: number; value: T } = JSON.parse(text);
      if (version > formatVersion) throw new Error("the storage is from a newer version");
      return value;
    });
  }

  async set(key: string, value: unknown): Promise<void> {
    const prefix = await this.#prefix;
    if (!this.#cleared) await this.#storage.set(prefix + key, JSON.stringify({ version: formatVersion, value }));
  }

  async delete(key: string): Promise<void> {
    await this.#storage.delete((await this.#prefix) + key);
  }

  async deleteAll(prefix: string): Promise<void> {
    for (const [key] of await this.#storage.list((await this.#prefix) + prefix)) await this.#storage.delete(key);
  }

  /** Deletes everything, and takes no more. */
  async clear(): Promise<void> {
    this.#cleared = true;
    await this.deleteAll("");
  }
}
