/**
 * The weakest store that the interface allows: a power cut may take each row back to any state it
 * has had since its last flushed write, whatever happens to other rows.
 */
export class Disk {
  /** By scope and id. `versions` runs from the flushed state to the current one. */
  #slots = new Map();
  #inserts = 0;

  write({ scope, id, expected, row, flush }) {
    const name = JSON.stringify([scope, id]);
    const versions = this.#slots.get(name) ?? [undefined];
    const current = versions.at(-1);
    if (current?.row.revision !== expected) return false;
    const keepsPlace = current && isOpen(current) && current.row.group === row?.group;
    const next = row && {
      scope,
      row: { ...row, body: row.body?.slice() ?? current?.row.body },
      place: keepsPlace ? current.place : ++this.#inserts,
    };
    this.#slots.set(name, flush ? [next] : [...versions, next]);
    return true;
  }

  get(scope, id) {
    const row = this.#slots.get(JSON.stringify([scope, id]))?.at(-1)?.row;
    return row && { ...row, body: row.body?.slice() };
  }

  list(scope) {
    return this.#entries()
      .filter((entry) => entry.scope === scope && isOpen(entry))
      .sort((a, b) => a.place - b.place)
      .map(({ row }) => ({ ...row, body: undefined }));
  }

  first(scope, group) {
    return this.list(scope).find((row) => row.group === group)?.id;
  }

  count(scope) {
    return this.list(scope).length;
  }

  sweep(until, only) {
    for (const { scope, row } of this.#entries()) {
      if (row.lapsesAt <= until && (only ?? scope) === scope) {
        this.write({ scope, id: row.id, expected: row.revision, row: undefined, flush: false });
      }
    }
  }

  /** Returns how many rows lost a write. */
  losePower(random) {
    let undone = 0;
    for (const [name, versions] of this.#slots) {
      const kept = random.below(versions.length);
      if (kept < versions.length - 1) undone++;
      this.#slots.set(name, [versions[kept]]);
    }
    return undone;
  }

  #entries() {
    return [...this.#slots.values()].map((versions) => versions.at(-1)).filter(Boolean);
  }
}

const isOpen = ({ row }) => row.lapsesAt === undefined;

export const STORE_METHODS = ['write', 'get', 'list', 'first', 'count', 'sweep'];
