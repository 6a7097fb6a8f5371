import type { Store } from '../../src/hub/ports.ts';

export class MemoryStore implements Store {
  readonly items = new Map<string, { body: Uint8Array; version: string; modified: number }>();
  /** The key of each read. A test may empty it. */
  readonly reads: string[] = [];
  #versions = 0;

  async get(key: string) {
    this.reads.push(key);
    return this.items.get(key);
  }

  async put(key: string, body: Uint8Array, expected?: string | null) {
    if (expected !== undefined && (this.items.get(key)?.version ?? null) !== expected) return false;
    this.items.set(key, { body, version: String(++this.#versions), modified: Date.now() });
    return true;
  }

  async list(prefix: string) {
    return [...this.items].flatMap(([key, { modified, version }]) =>
      key.startsWith(prefix) ? [{ key, modified, tag: version }] : [],
    );
  }

  async delete(key: string) {
    this.items.delete(key);
  }
}
