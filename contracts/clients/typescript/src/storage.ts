import { readObject } from "./platform.js";

type MaybeAsync<T> = T | Promise<T>;

/** Where requests are saved. React Native's AsyncStorage has this interface. */
export interface KeyValueStorage {
  getAllKeys(): MaybeAsync<readonly string[]>;
  getItem(name: string): MaybeAsync<string | null>;
  setItem(name: string, value: string): MaybeAsync<void>;
  removeItem(name: string): MaybeAsync<void>;
}

export function webStorage(storage: Storage = localStorage): KeyValueStorage {
  return {
    getAllKeys: () => Object.keys(storage),
    getItem: (name) => storage.getItem(name),
    setItem: (name, value) => storage.setItem(name, value),
    removeItem: (name) => storage.removeItem(name),
  };
}

/** In-memory storage for tests. It is lost at a restart. */
export function memoryStorage(): KeyValueStorage {
  const items = new Map<string, string>();
  return {
    getAllKeys: () => [...items.keys()],
    getItem: (name) => items.get(name) ?? null,
    setItem: (name, value) => void items.set(name, value),
    removeItem: (name) => void items.delete(name),
  };
}

/** Saves unfinished requests, one item for each key, so that tabs cannot overwrite each other. */
export class Journal<Command extends { key: string }> {
  private readonly prefix: string;

  constructor(
    private readonly storage: KeyValueStorage,
    account: string,
    private readonly isOwnKind: (item: Partial<Command>) => unknown,
  ) {
    this.prefix = `cashout/${encodeURIComponent(account)}/`;
  }

  async save(command: Command): Promise<void> {
    await this.storage.setItem(this.prefix + command.key, JSON.stringify(command));
  }

  async remove(key: string): Promise<void> {
    await this.storage.removeItem(this.prefix + key);
  }

  /** Loads the requests of one kind. Unreadable items and other kinds stay in storage. */
  async load(): Promise<Command[]> {
    const names = (await this.storage.getAllKeys()).filter((name) => name.startsWith(this.prefix));
    const items = await Promise.all(names.map((name) => this.storage.getItem(name)));
    return items
      .map((item) => readObject(item) as Partial<Command>)
      .filter((item): item is Command => Boolean(item.key && this.isOwnKind(item)));
  }
}
