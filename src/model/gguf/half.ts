/** The bits of the IEEE 754 half-precision number nearest to `value`, ties to even. */
export function toHalf(value: number): number {
  if (Number.isNaN(value)) return 0x7e00;
  const sign = value < 0 ? 0x8000 : 0;
  const size = Math.abs(value);
  if (size >= 65520) return sign | 0x7c00;
  const exponent = Math.max(-14, Math.floor(Math.log2(size)));
  const steps = size * 2 ** (10 - exponent);
  const nearest = Math.round(steps);
  const even = nearest - steps === 0.5 ? nearest & ~1 : nearest;
  // `even` includes the leading 1, which carries into the exponent's field.
  return sign | (((exponent + 14) << 10) + even);
}
