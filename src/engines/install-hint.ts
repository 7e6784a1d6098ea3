import type { Target } from "../system/target/target.ts";

const RELEASES = "https://github.com/ggml-org/llama.cpp/releases";

/** Package managers that carry llama.cpp with both llama-bench and llama-server, best first. */
const MANAGERS: readonly [program: string, command: string][] = [
  ["brew", "brew install llama.cpp"],
  ["winget", "winget install llama.cpp"],
  ["port", "sudo port install llama.cpp"],
  ["nix", "nix profile install nixpkgs#llama-cpp"],
];

/** How to get llama-bench and llama-server on this system. */
export async function installHint(target: Target): Promise<string> {
  const found = await Promise.all(MANAGERS.map(([program]) => target.which(program)));
  const command = MANAGERS.find((_, index) => found[index]?.length)?.[1];
  if (command) return `Install llama.cpp with: ${command}`;
  const system = { darwin: "macOS", win32: "Windows" }[target.platform as string] ?? "Ubuntu";
  return `Install llama.cpp by unpacking its ${system} ${target.arch} build from ${RELEASES} and putting that folder on PATH.`;
}
