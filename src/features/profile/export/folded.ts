import { phasesOf, type Profile } from "../data/profile.ts";
import { printable } from "../../../report/layout.ts";

/** A line for each stack, as FlameGraph and inferno read it. Several phases become the roots. */
export function foldedText(profile: Profile): string {
  // The format has no escapes. Other folding tools also turn a semicolon into a colon.
  const names = profile.frames.map(({ name }) =>
    printable(name).replaceAll(";", ":").replace(/\s/g, " "),
  );
  const phased = phasesOf(profile).length > 1;
  const weights = new Map<string, number>();
  for (const { frames, phase, weight } of profile.stacks) {
    const line =
      (phased && phase ? `${phase};` : "") + frames.map((frame) => names[frame]).join(";");
    weights.set(line, (weights.get(line) ?? 0) + weight);
  }
  return [...weights.keys()]
    .sort()
    .map((line) => `${line} ${weights.get(line)}\n`)
    .join("");
}
