/** The mix of a file's code, each instruction counted once whether or not it would run. */
import { InputError } from "../../../system/errors.ts";
import { formatBytes, MIB } from "../../../system/units.ts";

import type { Target } from "../../../system/target/target.ts";
import { type CodeFile, openCodeFile } from "../binary/code-file.ts";

import { codeSegments, type Elf } from "../binary/elf.ts";
import { functionTable, namesOf, readableNames, type Span } from "../binary/function-table.ts";
import { type Instruction, rangeAt } from "../instructions/instruction.ts";
import type { MixResult, MixRequest } from "../shares/shares.ts";
import { askedOf, matchNames, noSuchFunction } from "./function-filter.ts";
import { disassemble, type DisassemblyRequest, readRanges } from "../binary/objdump.ts";
import { type WeightedFunction, weightedFunction } from "../shares/class-weights.ts";
import { summarise } from "../shares/summarise.ts";
import { withObjdump, type ObjdumpContext } from "../binary/find-objdump.ts";

/** About two minutes of objdump. */
const MAX_CODE_BYTES = 64 * MIB;
/** Of chosen functions, whose instructions are held in memory to find their loops. */
const MAX_KEPT_BYTES = 2 * MIB;
/** Arm's marks of code and data, and an assembler's local labels. */
const INNER_LABEL = /^(?:\$[xd]|\.L|ltmp\d)/;

type Source = Pick<DisassemblyRequest, "tool" | "file" | "signal">;

export function staticMix(
  target: Target,
  path: string,
  request: MixRequest = {},
): Promise<MixResult> {
  return withObjdump(target, request, (context) => mixOf(context, path, request));
}

async function mixOf(
  context: ObjdumpContext,
  path: string,
  request: MixRequest,
): Promise<MixResult> {
  const { target, objdumpFor } = context;
  const { signal, onEvent } = request;
  const file = await openCodeFile(target, path);
  if (!file) {
    const fix = "Give an executable, a library, an object file or an archive of them.";
    throw new InputError("not-a-binary", `${path} is not a file of machine code.`, fix);
  }
  const source = { file, tool: await objdumpFor(file), signal };
  onEvent?.({ type: "status", message: `Disassembling ${file.name}` });
  const routines = file.elf
    ? await byTable(target, source, file.elf, request)
    : await byLabel(target, source, request);
  if (!routines.some(({ byClass }) => byClass.total > 0)) {
    const fix = "Give the program or library itself, and not its data or debug file.";
    throw new InputError("nothing-to-mix", `${path} holds no instructions.`, fix);
  }
  return summarise(
    context,
    routines,
    { basis: "static", architecture: file.architecture },
    request,
  );
}

async function byTable(
  target: Target,
  source: Source,
  elf: Elf,
  { functions = [], signal, onEvent }: MixRequest,
): Promise<WeightedFunction[]> {
  const { file } = source;
  const table = await functionTable(target, file.path, elf);
  if (functions.length === 0) checkSize(file, table);
  const names = await namesOf(target, file, table, signal);
  const matched = functions.length > 0 ? matchNames(functions, names) : null;
  const spans = table
    .map((span, index) => ({ ...span, routine: weightedFunction(names[index] ?? "", file, []) }))
    .filter(
      ({ routine, symbol }) =>
        !matched || matched.has(routine.name) || functions.includes(symbol ?? ""),
    );
  if (matched && spans.length === 0) throw noSuchFunction(functions, names, `in ${file.name}`);
  if (matched && sizeOf(spans) <= MAX_KEPT_BYTES) {
    const read = await readRanges(source, spans);
    return spans.map(({ routine }, index) =>
      weightedFunction(routine.name, file, read[index] ?? []),
    );
  }
  checkSize(file, table);
  const [first, totalBytes] = [table[0]?.start ?? 0, sizeOf(table)];
  let seen = 0;
  const onInstruction = ({ address, kind }: Instruction): void => {
    rangeAt(spans, address)?.routine.byClass.add(kind, 1);
    if (++seen % 2 ** 17 !== 0) return;
    const doneBytes = Math.min(totalBytes, address - first);
    onEvent?.({ type: "transfer", label: `Disassembling ${file.name}`, doneBytes, totalBytes });
  };
  for (const range of elf.sections.length > 0 ? [undefined] : codeSegments(elf)) {
    await disassemble({ ...source, range, onInstruction });
  }
  return spans.map(({ routine }) => routine);
}

/** For objects and archives, whose addresses repeat, and for Mach-O and PE. */
async function byLabel(
  target: Target,
  source: Source,
  { functions = [], signal }: MixRequest,
): Promise<WeightedFunction[]> {
  const { file } = source;
  let routine = weightedFunction(file.name, file, []);
  const routines = [routine];
  await disassemble({
    ...source,
    onLabel: (label) => {
      if (INNER_LABEL.test(label)) return;
      // Mach-O puts an underscore before each name.
      const symbol = ["elf", "pe"].includes(file.format) ? label : label.replace(/^_/, "");
      routine = weightedFunction(symbol, file, []);
      routines.push(routine);
    },
    onInstruction: (instruction) => {
      routine.byClass.add(instruction.kind, 1);
      if (functions.length === 0) return;
      routine.code.push(instruction);
      routine.weights.push(1);
    },
  });
  const symbols = routines.map(({ name }) => name);
  const names = await readableNames(target, symbols, signal);
  const named = routines.map((one, index) => ({ ...one, name: names[index] ?? one.name }));
  // The first holds only what comes before any label.
  return functions.length > 0 ? askedOf(functions, named.slice(1), `in ${file.name}`) : named;
}

function sizeOf(spans: readonly Span[]): number {
  return spans.reduce((sum, { start, end }) => sum + end - start, 0);
}

function checkSize({ name }: CodeFile, table: readonly Span[]): void {
  if (sizeOf(table) <= MAX_CODE_BYTES) return;
  const message = `${name} holds ${formatBytes(sizeOf(table))} of code, and at most ${formatBytes(MAX_CODE_BYTES)} is read whole.`;
  const fix = "Name a few functions with --function, or sample a run: llamatach mix -- COMMAND";
  throw new InputError("binary-too-large", message, fix);
}
