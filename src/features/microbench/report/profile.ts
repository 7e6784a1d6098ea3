/** The flamegraph and the instruction mix of the kernels that were timed. */

import { percent } from "../../../system/wording.ts";
import { flamegraphBlock, flamegraphSvg, sampleCount, unpackProfile } from "../../profile/index.ts";
import type { KernelProfile, MicrobenchRun } from "../record.ts";
import { type Block, type Section, section } from "../../../report/document/document.ts";
import { mixSections } from "../../mix/index.ts";

const BRIEF = { functions: 5, smallestClass: 0.03 } as const;
/** Below it are single samples of Node's own work. */
const SMALLEST_SHARE = 0.005;

export function profileSections(profile: KernelProfile | null): Section[] {
  if (!profile) return [];
  return [
    section("Profile", [
      scopeNote(profile),
      flamegraphBlock(unpackProfile(profile.stacks)),
      hotspotTable(profile, Infinity),
    ]),
    ...(profile.mix ? mixSections(profile.mix) : []),
  ];
}

export function briefProfileSections(profile: KernelProfile): Section[] {
  return [
    section("Profile", [hotspotTable(profile, BRIEF.functions), scopeNote(profile)]),
    ...(profile.mix ? mixSections(profile.mix, BRIEF).slice(0, 1) : []),
  ];
}

export function kernelFlamegraph({ subject }: MicrobenchRun, { stacks }: KernelProfile): string {
  return flamegraphSvg(unpackProfile(stacks), { title: subject });
}

function scopeNote({ id, samples }: KernelProfile): Block {
  const text = `${sampleCount(samples)} of the timed loops alone. Each benchmark ran for about as long, so a share is no speed. It is also the profile ${id}.`;
  return { type: "note", text };
}

function hotspotTable({ hotspots }: KernelProfile, most: number): Block {
  return {
    type: "table",
    heading: ["Self", "Total", "Function"],
    align: "rrs",
    rows: hotspots
      .filter(({ total }) => total >= SMALLEST_SHARE)
      .slice(0, most)
      .map(({ name, self, total }) => ({
        cells: [percent(self), percent(total), name],
        bar: self,
      })),
  };
}
