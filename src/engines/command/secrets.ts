import { flagNamed, nameOf, normalSpelling } from "./flags.ts";

export { HIDDEN, hideSecretValues as hideSecrets, isSecretVariable } from "../../system/secrets.ts";

/** The variable from which a command that we print reads a flag's secret. */
export function variableOfFlag(flag: string): string {
  const name = nameOf(normalSpelling(flag));
  const derived = normalSpelling(flag).replace(/^-+/, "").replace(/\W/g, "_").toUpperCase();
  return (name && flagNamed(name).variable) ?? derived;
}
