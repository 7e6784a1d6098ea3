import { VERSION } from "../../../system/version.ts";
import { phasesOf, type Profile, type Stack, sumOf, weighsTime } from "../data/profile.ts";

/** It opens on all the samples. Each phase and each thread is a profile of its own after that. */
export function speedscopeJson(profile: Profile, name: string): string {
  const { frames, stacks, threads } = profile;
  const unit = weighsTime(profile) ? "nanoseconds" : "none";
  const view = (title: string, chosen: readonly Stack[]): object => ({
    type: "sampled",
    name: title,
    unit,
    startValue: 0,
    endValue: sumOf(chosen).weight,
    samples: chosen.map((stack) => stack.frames),
    weights: chosen.map((stack) => stack.weight),
  });
  const apart = (titleOf: (stack: Stack) => string): object[] => {
    const groups = new Map<string, Stack[]>();
    for (const stack of stacks) {
      const title = titleOf(stack);
      if (!groups.get(title)?.push(stack)) groups.set(title, [stack]);
    }
    return groups.size > 1 ? [...groups].map(([title, chosen]) => view(title, chosen)) : [];
  };
  return `${JSON.stringify({
    $schema: "https://www.speedscope.app/file-format-schema.json",
    exporter: `llamatach@${VERSION}`,
    name,
    activeProfileIndex: 0,
    shared: { frames: frames.map(({ name, library }) => ({ name, file: library ?? undefined })) },
    profiles: [
      view(name, stacks),
      ...(phasesOf(profile).length > 1 ? apart(({ phase }) => `Phase ${phase ?? "other"}`) : []),
      ...apart(({ thread }) => `Thread ${threads[thread]}`),
    ],
  })}\n`;
}
