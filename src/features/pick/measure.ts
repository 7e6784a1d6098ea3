/** The steps of a pick: place each file, measure its loss, find its drafter, and time all in rounds. */
import type { Workload } from "../../engines/engine.ts";
import type { Texts } from "../../measure/text/prompt.ts";
import { asMeasured } from "../../measure/text/timed-requests.ts";
import type { Warning } from "../../system/events.ts";
import { seededRandom, shuffled } from "../../system/random.ts";
import { decide, judge } from "./choice.ts";
import { type Entry, noteFailure } from "./entry.ts";
import type { ModelFile } from "./files.ts";
import type { FileGroup } from "./groups.ts";
import {
  newCandidate,
  type PickCandidate,
  type PickGoal,
  type PickGroup,
  type PickRun,
} from "./kind.ts";
import { type Instruments, noteLosses } from "./loss.ts";
import { pairedSpeeds, scheduleOf, timeInRounds } from "./speeds.ts";

export interface PickTask extends Instruments {
  groups: readonly FileGroup[];
  /** The one that the user named, for the first group. */
  reference: ModelFile | null;
  goal: PickGoal;
  workload: Workload;
  texts: Texts | null;
  seed: number;
  say: (message: string) => void;
}

type Found = Pick<PickRun, "workload" | "groups" | "candidates" | "choice" | "base" | "warnings">;

export async function measureFiles(task: PickTask): Promise<Found> {
  const { goal, say } = task;
  const candidates: PickCandidate[] = [];
  const entries: Entry[] = [];
  const groups: PickGroup[] = [];
  const warnings: Warning[] = [];
  const count = task.groups.flatMap(({ files }) => files).length;
  for (const [group, { files, difference }] of task.groups.entries()) {
    const own: Entry[] = [];
    for (const file of files) {
      const record = newCandidate({ name: file.name, model: file.model.summary, group });
      candidates.push(record);
      say(`Loading ${file.name} (file ${candidates.length} of ${count})`);
      const entry = await place(file, record, task);
      if (entry) own.push(entry);
    }
    entries.push(...own);
    const named = group === 0 ? task.reference : null;
    const reference = named ?? (own.length > 1 ? own[0]?.file : null);
    if (reference && own.length > 0) warnings.push(...(await noteLosses(reference, own, task)));
    groups.push({
      difference,
      reference: reference
        ? { name: reference.name, model: reference.model.summary, named: named !== null }
        : null,
    });
  }

  const schedule = scheduleOf(entries, task.workload, task.texts);
  const { workload, texts, warning } = schedule;
  for (const entry of entries) {
    if (texts) say(`Trying drafters for ${entry.file.name}`);
    Object.assign(entry.search.context.problem, { workload, texts: texts ?? undefined });
    entry.candidate = await entry.search.draft(entry.candidate, schedule.split);
  }
  const contest = { candidates, goal, groups, compare: pairedSpeeds(entries, workload) };
  const open = (): PickCandidate[] => decide(contest).open;
  await timeInRounds(shuffled(entries, seededRandom(task.seed)), { ...schedule, open, say });
  const runs = entries.flatMap((entry) => entry.runs.filter((run) => run !== undefined));
  return {
    workload: asMeasured(workload, runs),
    groups,
    ...judge(contest),
    warnings: [
      ...warnings,
      ...(warning ? [warning] : []),
      ...entries.flatMap(({ file, search }) =>
        search.context.log.warnings.map(({ id, message }) => ({
          id,
          message: `${file.name}: ${message}`,
        })),
      ),
    ],
  };
}

/** `null` for a file that does not run, whose record then says why. */
async function place(
  file: ModelFile,
  record: PickCandidate,
  { workload: { ctx }, searchOf }: PickTask,
): Promise<Entry | null> {
  const limit = file.model.summary.contextLimit ?? Infinity;
  if (ctx > limit) {
    const message = `Its model was trained for a context of at most ${limit}.`;
    Object.assign(record, { fits: false, problem: { message } });
    return null;
  }
  const search = await searchOf(file.model);
  const candidate = await search.place();
  if ("message" in candidate) {
    noteFailure(record, candidate);
    return null;
  }
  Object.assign(record, { fits: true, settings: candidate.settings });
  return { file, record, search, candidate, runs: [] };
}
