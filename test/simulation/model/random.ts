/** A seeded source of chance (a Weyl sequence through a 32-bit mixer). */
export function createRandom(seed) {
  let state = seed | 0;
  function next() {
    state = (state + 0x9e3779b9) | 0;
    let mixed = Math.imul(state ^ (state >>> 16), 0x21f0aaad);
    mixed = Math.imul(mixed ^ (mixed >>> 15), 0x735a2d97);
    return ((mixed ^ (mixed >>> 15)) >>> 0) / 2 ** 32;
  }
  const below = (limit) => Math.floor(next() * limit);
  const hex = (digits) => (16 ** digits + below(16 ** digits)).toString(16).slice(1);
  return {
    next,
    below,
    percent: (chance) => next() * 100 < chance,
    pick: (choices) => choices[below(choices.length)],
    uuid: () => `${hex(8)}-${hex(4)}-4${hex(3)}-8${hex(3)}-${hex(6)}${hex(6)}`,
  };
}
