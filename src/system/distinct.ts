/** The first item of each key, in order. Without `keyOf`, items that have the same JSON are one. */
export function distinct<Item>(
  items: readonly Item[],
  keyOf: (item: Item) => unknown = (item) => JSON.stringify(item),
): Item[] {
  const seen = new Set<unknown>();
  return items.filter((item) => {
    const key = keyOf(item);
    return !seen.has(key) && seen.add(key);
  });
}
