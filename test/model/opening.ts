import { expect } from "vitest";
import { InputError } from "../../src/system/errors.ts";
import { resolveModel } from "../../src/model/resolve.ts";
import { localTarget } from "../../src/system/target/local.ts";

export async function open(spec, target = localTarget) {
  return (await resolveModel(spec, target, {})).model;
}

/** The InputError that `spec` is refused with. */
export async function refusal(spec, target = localTarget) {
  const error = await open(spec, target).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(InputError);
  return error;
}
