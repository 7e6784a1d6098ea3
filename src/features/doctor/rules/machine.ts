/** The state of the machine, and how the work was spread over it. */
import { formatBytes, MIB } from "../../../system/units.ts";
import { counted, wholePercent } from "../../../system/wording.ts";
import { busyLimit } from "../../../hardware/load.ts";
import { automaticThreads } from "../../../hardware/threads.ts";
import { estimateMemory } from "../../../model/memory.ts";
import { totalBytes } from "../../../model/model.ts";
import { cpuMatters, type Evidence, LEAST_SAMPLES } from "./evidence.ts";
import { placementOf } from "../../../measure/placement.ts";
import { command, type Remark, type PossibleFault } from "./rule.ts";

/** An idle system reads a few pages back now and then. */
const LEAST_SWAPPED_BYTES: number = 16 * MIB;
/** From this share of the limit on, the memory is being read well however it is spread. */
const NUMA_SOUND_SHARE = 0.6;
/** Of the samples, in one thread. */
const ALONE = 0.95;
const LEAST_STOLEN = 0.1;
const LIMITS = { affinity: " (by its affinity mask)", cgroup: " (by its container's quota)" };
const REMEDIES = {
  heat: "Improve the cooling: clear the vents, raise a laptop, or lower the room's heat.",
  power: "Use mains power and a performance profile.",
};

export function tooManyThreads(evidence: Evidence): PossibleFault | null {
  const { threads = 0, hardware, timing } = evidence;
  const { usableThreads, limitedBy } = hardware.cpu;
  if (threads <= usableThreads || !cpuMatters(evidence)) return null;
  const best = automaticThreads(hardware.cpu);
  const flag = `--threads ${best}`;
  return {
    evidence: `${threads} threads take turns on ${counted(usableThreads, "usable CPU")}${limitedBy ? LIMITS[limitedBy] : ""}.`,
    fix: timing
      ? ["Use one thread for each usable core:", `  ${flag}`]
      : [`Set its number of threads to ${best}.`],
    trial: { change: { settings: { threads: best, threadsBatch: best } }, label: flag },
  };
}

/** It may be why sound code is far from the limit. */
export function oneThread(evidence: Evidence): Remark | null {
  const { threads, profile, roofline, hardware, tuned } = evidence;
  const sampled = (profile?.samples ?? 0) >= LEAST_SAMPLES;
  const alone = threads ? threads === 1 : sampled && (profile?.threads[0]?.share ?? 0) >= ALONE;
  const cores = automaticThreads(hardware.cpu);
  if (!alone || cores === 1 || !roofline?.share || tuned || !cpuMatters(evidence)) return null;
  return { note: `One thread did the work, on a CPU with ${cores} cores. More may be faster.` };
}

export function swapping({ slowdowns, timing, hardware }: Evidence): PossibleFault | null {
  const fix = ["Close other programs, or use a smaller quantisation or context."];
  const swappedBytes = slowdowns?.swappedBytes ?? 0;
  if (swappedBytes >= LEAST_SWAPPED_BYTES) {
    const seen = `The system read ${formatBytes(swappedBytes)} back from swap during the check.`;
    return { evidence: seen, fix };
  }
  const placement = timing && placementOf(timing, hardware);
  if (!timing || !placement) return null;
  // Mapped weights never go to swap: they are dropped, and read from their file again.
  const neededBytes = totalBytes(estimateMemory(timing.model, placement.plan).host);
  const { availableBytes } = hardware.memory;
  if (availableBytes === null || neededBytes <= availableBytes) return null;
  const seen = `The model needs about ${formatBytes(neededBytes)} of RAM and ${formatBytes(availableBytes)} is available, so weights are read from disk again and again.`;
  return { evidence: seen, fix };
}

export function throttling({ slowdowns }: Evidence): PossibleFault | null {
  const throttles = slowdowns?.throttles ?? [];
  if (throttles.length === 0) return null;
  const remedies = new Set(throttles.map(({ cause }) => REMEDIES[cause]));
  return {
    evidence: throttles.map(({ sign }) => sign).join(" "),
    fix: [[...remedies].join(" "), ...throttles.flatMap(({ undo }) => (undo ? `  ${undo}` : []))],
  };
}

export function numa(evidence: Evidence): PossibleFault | Remark | null {
  const { hardware, threads, roofline, program } = evidence;
  const { numaNodes, physicalCores, logicalCpus, usableThreads } = hardware.cpu;
  const nodes = numaNodes ?? 1;
  const told = program?.argv.some((word) => /^--numa\b|(^|\/)numactl$/.test(word));
  if (nodes < 2 || usableThreads <= logicalCpus / nodes || told || !cpuMatters(evidence))
    return null;
  const seen = `The memory is in ${nodes} NUMA nodes, and a core reads another node's more slowly.`;
  const spans = (threads ?? 0) > (physicalCores ?? logicalCpus) / nodes;
  if (!spans || (roofline?.share ?? 1) >= NUMA_SOUND_SHARE) {
    return { note: `${seen} With threads on several nodes, try llama.cpp's --numa distribute.` };
  }
  return {
    evidence: `${seen} The ${threads} threads span nodes, and the weights lie wherever they were first read.`,
    fix: [
      "Drop the cached file, then let llama.cpp spread it. Time both ways before you keep it:",
      command("sudo", "sysctl", "vm.drop_caches=1"),
      "  --numa distribute",
    ],
  };
}

export function sharedHost({ slowdowns }: Evidence): Remark | null {
  const share = slowdowns?.stolenShare ?? 0;
  if (share < LEAST_STOLEN) return null;
  return {
    note: `The host gave ${wholePercent(share)} of this virtual machine's CPU time to other guests, which lowers and scatters the speeds.`,
  };
}

export function busyMachine({ busyCpus = 0, hardware }: Evidence): PossibleFault | null {
  if (busyCpus !== true && busyCpus < busyLimit(hardware.cpu)) return null;
  const seen =
    busyCpus === true
      ? "Other programs kept the CPUs busy while this run was measured."
      : `Other programs keep ${busyCpus.toFixed(1)} of ${hardware.cpu.logicalCpus} CPUs busy.`;
  const top = { darwin: "  top -o cpu", win32: "  taskmgr" }[hardware.system.platform];
  return {
    evidence: `${seen} One thread that waits for a core holds up all the others.`,
    fix: [
      "Stop them, or leave them a core by using fewer threads. To see them:",
      top ?? "  top -o %CPU",
    ],
  };
}
