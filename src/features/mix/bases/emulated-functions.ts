/** Sorts the instructions that ran under qemu into the functions of their files. */
import type { Target } from "../../../system/target/target.ts";
import { aarch64Instruction } from "../instructions/aarch64.ts";
import { type CodeFile, openCodeFile } from "../binary/code-file.ts";
import { codeSegments } from "../binary/elf.ts";
import { functionTable, namesOf, type Span } from "../binary/function-table.ts";
import { rangeAt } from "../instructions/instruction.ts";
import type { Executed, Mapping, QemuLog } from "./qemu-log.ts";
import { type WeightedFunction, weightedFunction } from "../shares/class-weights.ts";

/** A file in memory: `shift` leads from its own addresses to those at which it ran. */
interface Loaded {
  file: CodeFile;
  shift: number;
}

type Ran = [address: number, executed: Executed];

export async function emulatedFunctions(
  target: Target,
  log: QemuLog,
  { program, sysroot, cwd }: { program: CodeFile; sysroot: string; cwd?: string | undefined },
  signal?: AbortSignal,
): Promise<WeightedFunction[]> {
  // qemu looks for an absolute path under the sysroot first.
  const open = async (path: string): Promise<CodeFile | null> => {
    const places = path.startsWith("/") ? [sysroot + path, path] : [`${cwd ?? "."}/${path}`];
    const files = await Promise.all(
      places.map((one) => openCodeFile(target, one).catch(() => null)),
    );
    return files.find(Boolean) ?? null;
  };
  const locate = async ({ path, start, offset }: Mapping): Promise<Loaded[]> => {
    const file = await open(path);
    const segments = file?.elf ? codeSegments(file.elf) : [];
    const segment = segments.find((one) => offset < one.offset + one.end - one.start);
    if (!file || !segment) return [];
    return [{ file, shift: start - offset - (segment.start - segment.offset) }];
  };
  // qemu itself loads these two, so no call in the log maps them.
  const { start_code: code = 0, entry = 0 } = log.marks;
  const own = program.elf && codeSegments(program.elf)[0];
  const loader = program.elf?.interpreter ? await open(program.elf.interpreter) : null;
  const preloaded = [
    ...(own ? [{ file: program, shift: code - own.start }] : []),
    ...(loader?.elf ? [{ file: loader, shift: entry - loader.elf.entry }] : []),
  ];

  const routines: WeightedFunction[] = [];
  for (const [mapping, executed] of log.executed()) {
    let left: Ran[] = [...executed].sort(([a], [b]) => a - b);
    for (const loaded of mapping ? await locate(mapping) : preloaded) {
      const sorted = await sortInto(target, loaded, left, signal);
      routines.push(...sorted.routines);
      left = sorted.left;
    }
    if (left.length > 0) routines.push(routineFrom("[unknown]", null, left, 0));
  }
  return routines;
}

async function sortInto(
  target: Target,
  { file, shift }: Loaded,
  ran: readonly Ran[],
  signal?: AbortSignal,
): Promise<{ routines: WeightedFunction[]; left: Ran[] }> {
  const table = file.elf ? await functionTable(target, file.path, file.elf) : [];
  const groups = new Map<Span | null, Ran[]>();
  for (const one of ran) {
    const span = rangeAt(table, one[0] - shift);
    const group = groups.get(span) ?? [];
    groups.set(span, group);
    group.push(one);
  }
  const spans = [...groups.keys()].filter((span) => span !== null);
  const names = await namesOf(target, file, spans, signal);
  const routines = spans.map((span, index) =>
    routineFrom(names[index] ?? "", file, groups.get(span) ?? [], shift),
  );
  return { routines, left: groups.get(null) ?? [] };
}

function routineFrom(
  name: string,
  file: CodeFile | null,
  ran: Ran[],
  shift: number,
): WeightedFunction {
  const code = ran.map(([address, { word, text }]) =>
    aarch64Instruction(address - shift, word, text),
  );
  return weightedFunction(
    name,
    file,
    code,
    ran.map(([, { count }]) => count),
  );
}
