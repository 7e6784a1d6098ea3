/** The order of one round. Rounds alternate direction (AB, BA, AB...), so steady drift cancels. */
export function roundOrder<T>(arms: readonly T[], round: number): T[] {
  return round % 2 === 0 ? [...arms] : arms.toReversed();
}
