/** Classes x86-64 instructions by their Intel syntax, as GNU's and LLVM's objdump write it. */
import { type Kind, kind } from "./classes.ts";
import type { Instruction } from "./instruction.ts";

const PREFIXES =
  /^(?:(?:lock|rep\w*|notrack|bnd|data16|addr32|[c-gs]s|rex[.\w]*|xacquire|xrelease|\{\w+\})(?: |$))+/;
/** After any segment or address-size prefix, this byte opens AVX-512's encoding. */
const EVEX = /^(?:(?:2e|36|3e|26|64|65|67) )*62/;

const BRANCH = /^(?:j[a-z]+|l?call|ljmp|i?ret[fqdw]?|loop\w*)$/;
const OTHER =
  /^(?:f?nop|endbr|int\d?$|ud\d|hlt|t?pause|[lms]fence|prefetch|cl(?:flush|wb|demote)|cpuid|sys|rd(?:tsc|pid|rand|seed|ssp|pkru)|wrpkru|incssp|x(?:[gs]etbv|save|rstor|begin|end|abort|test)|fx(?:save|rstor)|v?(?:ld|st)mxcsr|vzero|f?emms|f?wait|fn?(?:ldcw|stcw|stsw|ldenv|stenv|clex|init)|(?:ld|st)tilecfg|tilerelease|serialize|u?m(?:onitor|wait))/;
/** With memory as an operand, these only carry data to it or from it, widened or spread at most. */
const CARRIES =
  /^(?:[vk]?p?mov|v?lddqu|vp?(?:broadcast|gather|scatter|maskmov|compress|expand)|v?(?:pinsr|pextr|insert|extract)|stos|lods|fld|fstp?$|tileload|tilestore)/;
const FLOAT_REGISTER = /\b(?:[xyz]?mm\d|k[0-7]\b)/;
/** `mulss` and `cvtsd2si`, but not `pminsd` or `vbroadcastss`. */
const SCALAR = /^(?!v?p|vbroadcast)\w+s[sdh]$|^v?cvtt?s[sdh]2/;
/** Copies and rearrangements, and the bit masks that scalar code uses for `fabs` and negation. */
const NOT_ARITHMETIC =
  /^v?p?(?:mov|shuf|unpck|perm|blend|broadcast|ins|extr|align|compress|expand|s[lr]ldq)|^v?(?:andn?|x?or)p[sd]$/;
/** In AVX2 or FMA at any width. */
const AVX2 =
  /^v(?:pbroadcast|broadcasts[sd]|pblendd|ps(?:ll|rl|ra)v|(?:insert|extract|perm2)i128|perm(?:[dq]|p[sd])$|fn?m[a-z]+\d{3})/;
/** AVX2 widened the integer instructions. These few were 256 bits wide in AVX. */
const WIDE_INTEGER = /^v(?:p(?!ermil|erm2f128|test|cmov)|mpsadbw)/;

/** `bytes` is the encoding in hex, with spaces between the bytes. */
export function x86Instruction(address: number, bytes: string, text: string): Instruction {
  const bare = text.replace(PREFIXES, "");
  const space = bare.indexOf(" ");
  const mnemonic = space < 0 ? bare : bare.slice(0, space);
  const operands = space < 0 ? "" : bare.slice(space + 1).replace(/ ?[#<].*/, "");
  const direct = /^(?:j|loop)/.test(mnemonic) && /^(?:0x)?[\da-f]+$/.test(operands);
  return {
    address,
    text,
    kind: classify(mnemonic, operands, bytes),
    target: direct ? Number.parseInt(operands, 16) : null,
    continues: !/^(?:jmp|ret|ud2)/.test(mnemonic),
  };
}

/** LLVM gives some prefixes a line of their own. */
export function isOnlyPrefix(text: string): boolean {
  return text !== "" && text.replace(PREFIXES, "") === "";
}

function classify(mnemonic: string, operands: string, bytes: string): Kind {
  if (!/^[a-z]/.test(mnemonic) || operands.includes("(bad)")) return kind("unknown");
  if (BRANCH.test(mnemonic)) return kind("branch");
  // GNU writes the nop of two bytes as `xchg ax,ax`.
  if (OTHER.test(mnemonic) || bytes === "66 90") return kind("other");
  if (mnemonic.startsWith("push") || /^v?maskmov(?:dqu|q)$/.test(mnemonic)) return kind("store");
  if (/^(?:pop(?!cnt)|leave)/.test(mnemonic)) return kind("load");
  const memory = operands.search(/\[|\b[c-gs]s:/);
  if (memory >= 0 && CARRIES.test(mnemonic)) {
    const written = !mnemonic.startsWith("fld") && !operands.slice(0, memory).includes(",");
    return kind(written ? "store" : "load");
  }
  if (mnemonic.startsWith("f")) return kind("scalar-float", !/^f(?:ld|stp?$|xch)/.test(mnemonic));
  if (/\btmm\d/.test(operands)) return kind("amx", mnemonic !== "tilezero");
  if (mnemonic.startsWith("k")) return kind("avx512-mask");
  if (!FLOAT_REGISTER.test(operands) && !/^v?cvt/.test(mnemonic)) return kind("integer");
  const arithmetic = !NOT_ARITHMETIC.test(mnemonic) && !setsConstant(mnemonic, operands);
  if (SCALAR.test(mnemonic)) return kind("scalar-float", arithmetic);
  if (!mnemonic.startsWith("v")) return kind("sse", arithmetic);

  const narrow = /ymm/i.test(operands) ? 256 : 128;
  const bits = /zmm/i.test(operands) ? 512 : narrow;
  if (mnemonic.startsWith("vpdp")) return kind(`vnni-${bits}`, true);
  if (EVEX.test(bytes)) return kind(`avx512-${bits}`, arithmetic);
  const avx2 = AVX2.test(mnemonic) || (bits === 256 && WIDE_INTEGER.test(mnemonic));
  return kind(`${avx2 ? "avx2" : "avx"}-${narrow}`, arithmetic);
}

/** `pxor xmm0,xmm0` gives zeros, and `pcmpeqd xmm0,xmm0` ones. */
function setsConstant(mnemonic: string, operands: string): boolean {
  return /^v?p(?:xor|cmpeq)/.test(mnemonic) && /\b(\w+), ?\1$/.test(operands);
}
