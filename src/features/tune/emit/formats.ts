export const EMIT_FORMATS = ["script", "llama-swap", "preset", "modelfile"] as const;
export type EmitFormat = (typeof EMIT_FORMATS)[number];

/** Other names that people give them. */
export const EMIT_ALIASES: Readonly<Record<string, EmitFormat>> = {
  sh: "script",
  shell: "script",
  swap: "llama-swap",
  ini: "preset",
  ollama: "modelfile",
};
