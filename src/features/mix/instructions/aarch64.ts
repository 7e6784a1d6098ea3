/**
 * Classes AArch64 instructions by their bits, after the "A64 instruction set encoding" index of
 * Arm's manual. So it needs no disassembler that knows SVE or SME2, and reads qemu's log too.
 */
import { type Kind, kind } from "./classes.ts";
import type { Instruction } from "./instruction.ts";

const [INTEGER, LOAD, STORE] = [kind("integer"), kind("load"), kind("store")];
const [BRANCH, OTHER, UNKNOWN] = [kind("branch"), kind("other"), kind("unknown")];
const [FLOAT, FLOAT_MOVE] = [kind("scalar-float", true), kind("scalar-float")];
const [NEON, NEON_MOVE] = [kind("neon", true), kind("neon")];
const [SVE, SVE_MOVE] = [kind("sve", true), kind("sve")];
const [SME, SME_MOVE] = [kind("sme", true), kind("sme")];
const [DOTPROD, I8MM] = [kind("dotprod", true), kind("i8mm", true)];

/** Bits from 31 down, with a dot for either value. The first that fits wins. */
const ENCODINGS: readonly [bits: string, kind: Kind][] = [
  ["...100", INTEGER],
  ["....101", INTEGER],
  ["1101010", OTHER], // hints, barriers, system registers, exceptions
  ["...101", BRANCH],
  ["00000000 00000000", OTHER], // udf

  ["0.00110. .1", LOAD], // ld1 to ld4
  ["0.00110. .0", STORE],
  ["..001000 1.1", INTEGER], // cas
  ["0.001000 0.1", INTEGER], // casp
  ["..001000 .1", LOAD], // exclusive and ordered
  ["..001000 .0", STORE],
  ["11011000", OTHER], // prfm
  ["..011.00", LOAD], // a literal
  ["..011.01 ..0..... ....01", STORE], // cpy, set
  ["11011001 .11..... ....00", LOAD], // ldg
  ["11011001 ..1", STORE], // stg
  ["..011001 00", STORE], // stlur
  ["..011001", LOAD],
  ["..101.0. .1", LOAD], // pairs
  ["..101.0. .0", STORE],
  ["..111000 101..... 110000", LOAD], // ldapr
  ["..111000 ..1..... ....00", INTEGER], // ldadd, swp and the other atomics
  ["11111000 ..1..... .....1", LOAD], // ldraa
  ["1111100. 10", OTHER], // prfm
  ["..11110. .0", STORE], // of b, h, s, d and q
  ["..11100. 00", STORE],
  ["..111.0", LOAD],

  [".0011110 ..100000 010000", FLOAT_MOVE], // fmov
  [".0011110 ..1..... ...100", FLOAT_MOVE],
  [".0011110 ..10.11. 000000", FLOAT_MOVE],
  [".0.1111", FLOAT],
  // Neon's encodings for one lane: fabd s0, scvtf s0, fmla s0, s1, v2.s[1].
  ["01.11110 ..1..... 11...1", FLOAT],
  ["01.11110 .10..... 00...1", FLOAT],
  ["01.11110 ..100000 11..10", FLOAT],
  ["01.11110 ..100001 1...10", FLOAT],
  ["01.11110 ..100001 011010", FLOAT],
  ["01.11110 .111100. ....10", FLOAT],
  ["01.11111 0....... 111..1", FLOAT],
  ["01.11111 ........ 0.01.0", FLOAT],
  ["01.11111 ........ 1001.0", FLOAT],
  ["01.11110 ..11000. ....10", NEON], // faddp s0, v0.2s
  ["01.1111", NEON_MOVE], // one integer, or a copy of one lane

  ["0..01110 100..... 100101", DOTPROD],
  ["0..01111 10...... 1110.0", DOTPROD],
  ["01.01110 100..... 1010.1", I8MM],
  ["0.001110 100..... 100111", I8MM], // usdot
  ["0.001111 .0...... 1111.0", I8MM],
  ["0..01110 ..0..... 0....0", NEON_MOVE], // tbl, zip, uzp, trn, ext
  ["0..01110 000..... 0....1", NEON_MOVE], // dup, ins, umov
  ["0..01111 00000... .....1", NEON_MOVE], // movi, fmov
  ["0..01110 ..100000 000.10", NEON_MOVE], // rev
  ["0.101110 .11..... 000111", NEON_MOVE], // bsl, bif
  ["0.101110 101..... 000111", NEON_MOVE], // bit
  ["0..0111", NEON],
  ["11001110", NEON], // sha3, sha512

  ["10000100 0.1..... 0....... ...0", OTHER], // prfb to prfd
  ["10000101 11...... 0....... ...0", OTHER],
  ["1000010. .00..... 11...... ...0", OTHER],
  ["11000100 0.1..... 0....... ...0", OTHER],
  ["11000100 011..... 1....... ...0", OTHER],
  ["1100010. .00..... 111..... ...0", OTHER],
  ["1110010", STORE],
  ["1..0010", LOAD],
  ["00000100 ..1..... 01011", SME_MOVE], // rdsvl, addsvl
  ["00000100 ..1..... 010", SVE_MOVE], // index, addvl
  ["00000100 ..1..... 11", SVE_MOVE], // cntw, incw
  ["00000100 00100000 101111", SVE_MOVE], // movprfx
  ["00000100 ..01000. 001", SVE_MOVE],
  ["00000101 110000", SVE_MOVE], // dupm
  ["00000101 ..0000", SVE], // and, orr, eor with a constant
  ["00000101", SVE_MOVE], // dup, sel, and every permutation
  ["00100101 ..0..... .0", SVE], // comparisons with a constant
  ["00100101 ..10.... 11", SVE], // add, min, max with a constant
  ["00100101 ..110... 11", SVE],
  ["00100101", SVE_MOVE], // predicates, whilelo, dup
  ["0..0010", SVE],

  ["1010000. 0.0", LOAD], // several vectors
  ["1010000. 0.1", STORE],
  ["1110000. ..0", LOAD], // of ZA
  ["1110000. ..1", STORE],
  ["11000000 1.01000", SME], // addha, addva
  ["11000000", SME_MOVE], // mova, zero, luti
  ["11000001 ..1..... 100", SME_MOVE], // sel
  ["1..0000", SME],
];

const RULES = ENCODINGS.map(([spaced, found]) => {
  const bits = spaced.replaceAll(" ", "").padEnd(32, ".");
  const [mask, value] = [bits.replaceAll("0", "1"), bits].map(
    (pattern) => Number.parseInt(pattern.replaceAll(".", "0"), 2) | 0,
  );
  return { mask: mask ?? 0, value, found };
});

function classifyAarch64(word: number): Kind {
  // `mov` between vectors is an `orr` of one with itself.
  if (((word >>> 16) & 31) === ((word >>> 5) & 31)) {
    if ((word & 0xbfe0fc00) === 0x0ea01c00) return NEON_MOVE;
    if ((word & 0xffe0fc00) === 0x04603000) return SVE_MOVE;
  }
  return RULES.find(({ mask, value }) => (word & mask) === value)?.found ?? UNKNOWN;
}

export function aarch64Instruction(address: number, word: number, text: string): Instruction {
  const jumps = word >>> 26 === 0b000101;
  const offset = jumps ? (word << 6) >> 6 : conditionalOffset(word);
  // br, ret, and their forms with pointer authentication, but not blr.
  const leaves = word >>> 25 === 0b1101011 && ((word >>> 21) & 7) !== 1;
  return {
    address,
    text,
    kind: classifyAarch64(word),
    target: offset === null ? null : address + 4 * offset,
    continues: !jumps && !leaves,
  };
}

function conditionalOffset(word: number): number | null {
  const group = (word >>> 25) & 0x3f;
  if (word >>> 24 === 0x54 || group === 0b011010) return (word << 8) >> 13; // b.ne, cbz
  return group === 0b011011 ? (word << 13) >> 18 : null; // tbz
}
