import { analyse } from "../stacks/hotspots.ts";
import { inPhases, phasesOf } from "../stacks/selection.ts";
import { type ProfileRun, type Sampled, sampledOf } from "../record.ts";
import {
  type Document,
  detail,
  fieldList,
  listed,
  type Section,
  section,
} from "../../../report/document/document.ts";
import { counterBlocks } from "./counters.ts";
import { flamegraphBlock } from "./flamegraph.ts";
import { memoryFields, siteTables } from "./memory.ts";
import { fallbackNote, headline, qualityField, roleColumns, subjectFields } from "./summary.ts";
import {
  functionTable,
  LEAST_CALL,
  roleShares,
  roleTable,
  shareTable,
  treeListing,
} from "./tables.ts";
import { PHASE_LABELS } from "./wording.ts";
import { commandBlock } from "../../../report/sections/command.ts";
import { studyDocument } from "../../../report/sections/identity.ts";
import { settingsTable } from "../../../report/sections/settings.ts";
import type { Shell } from "../../../report/shell-names.ts";

const MOST = { functions: 20, ofPhase: 10, sites: 10 } as const;

export function profileDocument(run: ProfileRun, shell: Shell): Document {
  const { request, command, recorder, importedFrom, engines } = run;
  const sampled = sampledOf(run);
  const document = studyDocument(run, [
    section(null, [
      headline(run),
      fallbackNote(run),
      fieldList([...subjectFields(run, sampled?.whole), ...memoryFields(run), qualityField(run)]),
      { type: "warnings", warnings: run.warnings },
      sampled && flamegraphBlock(sampled.shown),
    ]),
    ...(sampled ? timeSections(run, sampled) : []),
    section("Counters", counterBlocks(run.counters)),
    section("Heap", siteTables(run, MOST.sites)),
    detail("Method", [
      command && commandBlock(command.argv, shell),
      fieldList([
        ["Imported", importedFrom],
        ["Event", run.profile?.event],
        [
          "Recorder",
          recorder &&
            listed([
              `${recorder.tool} at ${recorder.frequency} Hz`,
              recorder.callGraph === "none" ? "no call graph" : `${recorder.callGraph} call graph`,
              recorder.kernel ? "with the kernel" : "without the kernel",
            ]),
        ],
      ]),
      request?.settings &&
        settingsTable([{ heading: "Value", settings: request.settings }], engines),
    ]),
  ]);
  // An imported file may come from any machine.
  const sections = document.sections.filter(({ title }) => !importedFrom || title !== "Machine");
  return { ...document, sections };
}

function timeSections(run: ProfileRun, { whole, shown }: Sampled): Section[] {
  const { hotspots, roles, threads, libraries } = analyse(shown);
  const phases = phasesOf(shown);
  const columns = roleColumns(roles, shown, phases);
  const others = phasesOf(whole).filter((phase) => phases.length > 1 || !phases.includes(phase));
  const hasCallers = shown.stacks.some(({ frames }) => frames.length > 1);
  return [
    section(
      "Roles",
      roles.some(({ name }) => name !== null)
        ? [roleShares(columns, run.profile?.event ?? "samples"), roleTable(columns)]
        : [],
    ),
    section("Functions", [
      functionTable(hotspots, "self", MOST.functions, true),
      {
        type: "note",
        text: "Self is the share in the function itself. Total adds all that it calls.",
      },
    ]),
    ...others.map((phase) =>
      detail(`${PHASE_LABELS[phase]} alone`, [
        functionTable(analyse(inPhases(whole, [phase])).hotspots, "self", MOST.ofPhase, true),
      ]),
    ),
    detail("Functions by total time", [
      hasCallers && functionTable(hotspots, "total", MOST.functions, true),
    ]),
    detail("Call tree", [hasCallers && treeListing(shown, LEAST_CALL)]),
    detail("Threads", [
      threads.some(({ name }) => name !== "all") && shareTable("Thread", threads, MOST.functions),
    ]),
    detail("Libraries", [
      libraries.some(({ name }) => name !== null) &&
        shareTable("Library", libraries, MOST.functions),
    ]),
  ];
}
