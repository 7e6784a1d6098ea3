/** What the questions offer, and the command that the answers make. */
import { familyOf } from "../../engines/all.ts";
import { BUILT_IN } from "../../engines/locate.ts";
import { withoutQuant } from "../../model/hub/variants.ts";
import type { ModelSummary } from "../../model/model.ts";
import { fileStem } from "../../model/shard-names.ts";
import type { LocalModel } from "../../model/stores/all.ts";
import { clip } from "../../report/layout.ts";
import { padEnd, textWidth, widest } from "../../report/width.ts";
import { formatBytes } from "../../system/units.ts";
import { groupBy } from "../../system/group-by.ts";

/** Leaves room in 80 columns for the prompt's marks, a size and a place. */
const NAME_WIDTH = 50;
/** Files of one model differ at the end. */
const KEPT_END = 14;
/** A folder with more is a collection, and not one model's files. */
const MOST_IN_FOLDER = 10;

export const TASKS = {
  chat: "Make a model faster at chat",
  code: "Make it faster at writing and editing code",
  rag: "Make it faster at answering from documents",
  agent: "Make it faster for a coding agent",
  users: "Make it faster for several users at once",
  pick: "Choose among a model's files (Q4, Q8, ...)",
  race: "Compare Ollama with llama.cpp",
  doctor: "Find out why a model is slow",
  watch: "Find out why my agent is slow on its server",
  help: "See all the commands",
} as const;
export type Task = keyof typeof TASKS;

export interface Answers {
  task: Task;
  /** A model, several for `pick`, or a server's address for `watch`. */
  subjects: readonly string[];
  /** The one model, if it is on this machine. */
  model?: Pick<ModelSummary, "source" | "format"> | undefined;
  users?: string | undefined;
}

export interface Row {
  specs: string[];
  label: string;
}

/** `engines` are the ids of those installed, here and below. */
export function tasksFor(engines: readonly string[]): Task[] {
  const hasOllama = engines.some((id) => familyOf(id).other?.store === "ollama");
  return (Object.keys(TASKS) as Task[]).filter((task) => task !== "race" || hasOllama);
}

export function commandFor(answers: Answers, engines: readonly string[]): string[] {
  const { task, subjects, users = "" } = answers;
  if (task === "help") return ["--help"];
  if (task === "pick" || task === "watch") return [task, ...subjects];
  if (task === "race")
    return ["tune", ...subjects, "--engine", "ollama", "--engine", buildIn(engines) ?? BUILT_IN];
  const store = storeEngine(answers, engines);
  const subject = [...subjects, ...(store ? ["--engine", store] : [])];
  if (task === "doctor") return [task, ...subject];
  return ["tune", ...subject, ...(task === "users" ? ["--users", users] : ["--workload", task])];
}

/** Whether it would tune the embedded engine, which serves one user and cannot prove a draft's gain. */
export function lacksServer(answers: Answers, engines: readonly string[]): boolean {
  if (commandFor(answers, engines)[0] !== "tune" || buildIn(engines) || answers.model?.format)
    return false;
  return answers.task === "race" || !storeEngine(answers, engines);
}

function buildIn(engines: readonly string[]): string | undefined {
  return engines.find((id) => !familyOf(id).other);
}

/** A model in Ollama or LM Studio is used there. */
function storeEngine({ model }: Answers, engines: readonly string[]): string | undefined {
  const source = model?.source;
  return source && engines.some((id) => familyOf(id).other?.store === source) ? source : undefined;
}

export function modelRows(models: readonly LocalModel[]): Row[] {
  return aligned([
    ...models.map(({ spec, name, sizeBytes, place }) => {
      return { specs: [spec], name, size: formatBytes(sizeBytes), place };
    }),
    { specs: ["demo"], name: "demo, a small model to try", size: "", place: "" },
  ]);
}

/** The files whose names differ only in the quant; and the current folder, where names may say nothing. */
export function groupRows(models: readonly LocalModel[]): Row[] {
  const groups = groupBy(models, ({ name }) => withoutQuant(fileStem(name)));
  const here = models.filter(({ place }) => place === "this folder");
  const isGroup = [...groups.values()].some((group) => here.every((one) => group.includes(one)));
  if (!isGroup && here.length <= MOST_IN_FOLDER) groups.set("every file in this folder", here);
  return aligned(
    [...groups].flatMap(([name, files]) => {
      const [specs, size] = [files.map(({ spec }) => spec), `${files.length} files`];
      return files[1] ? { specs, name, size, place: files[1].place } : [];
    }),
  );
}

function aligned(rows: { specs: string[]; name: string; size: string; place: string }[]): Row[] {
  const width = widest(rows.map(({ name }) => shortened(name)));
  return rows.map(({ specs, name, size, place }) => ({
    specs,
    label: `${padEnd(shortened(name), width)}  ${size.padStart(9)}  ${place}`.trimEnd(),
  }));
}

export function shortened(name: string): string {
  const whole = clip(name, name.length * 2);
  if (textWidth(whole) <= NAME_WIDTH) return whole;
  const end = Array.from(whole).slice(-KEPT_END).join("");
  return clip(whole, NAME_WIDTH - textWidth(end)) + end;
}
