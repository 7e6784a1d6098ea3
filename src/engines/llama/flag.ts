/** One of llama-server's flags. */
export interface Flag {
  /** The first is the one that we write. */
  spellings: readonly string[];
  /** The variable that llama-server reads when the flag is absent. */
  variable?: string;
  /** Its name in older builds. */
  oldVariable?: string;
  /** It takes no value. */
  bare?: boolean;
}

export const ON: RegExp = /^(on|enabled|true|1)$/i;
export const OFF: RegExp = /^(off|disabled|false|0)$/i;

export function flag(spellings: string, variable?: string): Flag {
  return { spellings: spellings.split(" "), ...(variable && { variable }) };
}

export function bare(spellings: string, variable?: string): Flag {
  return { ...flag(spellings, variable), bare: true };
}
