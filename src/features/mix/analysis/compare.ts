import { InputError } from "../../../system/errors.ts";
import type { Basis } from "./mix.ts";

/** Shares of time, of a file and of executed instructions differ even for the same code. */
export function sharedBasis(mixes: readonly { name: string; basis: Basis }[]): Basis {
  const [first = { name: "", basis: "static" }] = mixes;
  const odd = mixes.find(({ basis }) => basis !== first.basis);
  if (!odd) return first.basis;
  const message = `The mix ${first.name} is ${first.basis} and ${odd.name} is ${odd.basis}, so their shares are not of the same thing.`;
  const fix = `Make both the same way, such as with \`llamatach mix --basis ${first.basis}\`.`;
  throw new InputError("bases-differ", message, fix);
}
