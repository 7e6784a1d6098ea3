import { existsSync } from "node:fs";
import { join } from "node:path";

/**
 * Gives `thing`, or skips the test with the reason. `.ci/run` installs everything and sets
 * LLAMATACH_NO_SKIPS, so that there a skip is a failure.
 */
export function need(context, thing, reason) {
  if (thing) return thing;
  if (process.env.LLAMATACH_NO_SKIPS) throw new Error(`This test may not skip here: ${reason}`);
  return context.skip(reason);
}

/** The path of one of the public samples of other programs' output. */
export function sample(context, name) {
  const folder = process.env.LLAMATACH_SAMPLES;
  if (!folder) context.skip("set LLAMATACH_SAMPLES to the folder of third-party samples");
  return join(folder, name);
}

/** The folder of a real build: `$LLAMATACH_BUILDS/NAME/bin`. */
export function build(context, name, program = "llama-bench") {
  const folder = join(process.env.LLAMATACH_BUILDS ?? "", name, "bin");
  const found = process.env.LLAMATACH_BUILDS && existsSync(join(folder, program));
  return need(
    context,
    found && folder,
    `needs ${program} in the build ${name}; see docs/development.md`,
  );
}
