import type { Catalogue, Row } from "./row.js";

/**
 * Indexed rows in memory. The live rows are one layer; a batch of transactions and a single
 * transaction are further layers on top, in which `null` hides a row below.
 */
export class Layer {
  readonly rows = new Map<string, Row | null>();
  private readonly lists = new Map<string, Set<string>>();

  constructor(private readonly catalogue: Catalogue) {}

  set(key: string, row: Row | null): void {
    this.unlist(key);
    this.rows.set(key, row);
    for (const list of row ? this.catalogue.listsOf(row) : []) {
      this.lists.set(list, (this.lists.get(list) ?? new Set<string>()).add(key));
    }
  }

  remove(key: string): void {
    this.unlist(key);
    this.rows.delete(key);
  }

  /** The keys of this layer's rows in a list, in no order. */
  listed(list: string): ReadonlySet<string> {
    return this.lists.get(list) ?? new Set();
  }

  private unlist(key: string): void {
    const row = this.rows.get(key);
    for (const list of row ? this.catalogue.listsOf(row) : []) {
      const keys = this.lists.get(list);
      keys?.delete(key);
      if (keys?.size === 0) this.lists.delete(list);
    }
  }
}
