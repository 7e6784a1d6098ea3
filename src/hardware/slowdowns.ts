/** What slows a machine down for a time: swapping, other guests, heat and limits on power. */

import type { Target } from "../system/target/target.ts";
import { wholePercent } from "../system/wording.ts";
import { amountOf, numberOf, parseFields } from "./fields.ts";
import type { Hardware } from "./hardware.ts";
import { VM_STAT } from "./macos.ts";
import { NVIDIA_SMI } from "./nvidia.ts";
import { type ProbeContext, runTool } from "./probe.ts";
import { CPU_FOLDER } from "./topology.ts";
import { parseCpuList } from "../system/target/proc.ts";

/** The smallest that Linux uses, so the bytes are never overstated. */
const PAGE_BYTES = 4096;
/** Below this share of its own maximum, a limit was lowered on purpose. */
const LOWERED = 0.8;
const GPU_QUERY = [
  "clocks_throttle_reasons.hw_thermal_slowdown",
  "clocks_throttle_reasons.sw_thermal_slowdown",
  "clocks_throttle_reasons.hw_power_brake_slowdown",
  "power.limit",
  "power.default_limit",
  "index",
].join();

interface Throttle {
  part: "CPU" | "GPU";
  cause: "heat" | "power";
  /** What was seen, as a sentence. */
  sign: string;
  /** The command that lifts it, if there is one. */
  undo?: string;
}

export interface Slowdowns {
  /** Read back from swap. `null` where the system does not say. */
  swappedBytes: number | null;
  /** Of the CPUs' busy time, which a hypervisor gave to other guests. */
  stolenShare: number | null;
  throttles: Throttle[];
}

/** Call it before some work. It gives a function that reports what slowed the machine since then. */
export async function watchSlowdowns(
  target: Target,
  { gpus }: Hardware,
  signal: AbortSignal | undefined,
): Promise<() => Promise<Slowdowns>> {
  const context: ProbeContext = { target, signal, warnings: [] };
  const read = target.platform === "darwin" ? readMacos : readLinux;
  const before = await read(context);
  return async () => {
    const nvidia = gpus.some(({ vendor }) => vendor === "nvidia");
    const [after, ofGpus] = await Promise.all([read(context), nvidia ? readNvidia(context) : []]);
    const throttles = [...after.throttles, ...ofGpus];
    if (after.heatEvents > before.heatEvents) {
      const sign = "The CPU slowed itself for heat during the check.";
      throttles.unshift({ part: "CPU", cause: "heat", sign });
    }
    const known = before.swappedBytes !== null && after.swappedBytes !== null;
    const swappedBytes = Number(after.swappedBytes) - Number(before.swappedBytes);
    const busyTicks = after.busyTicks - before.busyTicks;
    const stolenShare = busyTicks > 0 ? (after.stolenTicks - before.stolenTicks) / busyTicks : null;
    return { swappedBytes: known ? swappedBytes : null, stolenShare, throttles };
  };
}

/** The counts are since the machine started. */
interface Reading extends Omit<Slowdowns, "stolenShare"> {
  heatEvents: number;
  busyTicks: number;
  stolenTicks: number;
}

async function readLinux({ target }: ProbeContext): Promise<Reading> {
  const [stat, vmstat, online, profile] = await target.readTexts([
    "/proc/stat",
    "/proc/vmstat",
    `${CPU_FOLDER}/online`,
    "/sys/firmware/acpi/platform_profile",
  ]);
  const sumOf = async (file: string): Promise<number> => {
    const paths = parseCpuList(online).map((id) => `${CPU_FOLDER}/cpu${id}/${file}`);
    return (await target.readTexts(paths)).reduce((sum, text) => sum + (numberOf(text) ?? 0), 0);
  };
  const [core, chip, allowedKhz, ableKhz] = await Promise.all([
    sumOf("thermal_throttle/core_throttle_count"),
    sumOf("thermal_throttle/package_throttle_count"),
    sumOf("cpufreq/scaling_max_freq"),
    sumOf("cpufreq/cpuinfo_max_freq"),
  ]);
  const throttles: Throttle[] = [];
  if (allowedKhz > 0 && allowedKhz < LOWERED * ableKhz) {
    const sign = `The CPU's clock is capped at ${wholePercent(allowedKhz / ableKhz)} of its highest.`;
    throttles.push({ part: "CPU", cause: "power", sign });
  }
  if (profile?.trim() === "low-power") {
    const sign = "The machine is in its low-power profile.";
    throttles.push({ part: "CPU", cause: "power", sign, undo: "powerprofilesctl set balanced" });
  }
  const swappedBytes = amountOf(parseFields(vmstat ?? "", " ").get("pswpin"), PAGE_BYTES);
  // cpu  user nice system idle iowait irq softirq steal
  const [user = 0, nice = 0, system = 0, , , , , stolenTicks = 0] = (stat?.match(/\d+/g) ?? []).map(
    Number,
  );
  const busyTicks = user + nice + system + stolenTicks;
  return { swappedBytes, throttles, heatEvents: core + chip, busyTicks, stolenTicks };
}

async function readMacos(context: ProbeContext): Promise<Reading> {
  const [[pages], [heat, power]] = await Promise.all([
    runTool(context, VM_STAT, []),
    runTool(context, { name: "pmset" }, ["-g", "therm"], ["-g"]),
  ]);
  const throttles: Throttle[] = [];
  const percent = Number(/CPU_Speed_Limit\s*= *(\d+)/.exec(heat?.stdout ?? "")?.[1]);
  if (percent < 100 * LOWERED) {
    throttles.push({ part: "CPU", cause: "heat", sign: `macOS holds the CPU at ${percent}%.` });
  }
  // A Mac that also has High Power Mode prints powermode, and 2 for that. Either name sets it.
  if (/^ *(low)?powermode +1/m.test(power?.stdout ?? "")) {
    const undo = "sudo pmset -a lowpowermode 0";
    throttles.push({ part: "CPU", cause: "power", sign: "Low Power Mode is on.", undo });
  }
  const pageBytes = Number(/page size of (\d+)/.exec(pages?.stdout ?? "")?.[1] ?? PAGE_BYTES);
  const swappedBytes = amountOf(parseFields(pages?.stdout ?? "").get("Swapins"), pageBytes);
  return { swappedBytes, throttles, heatEvents: 0, busyTicks: 0, stolenTicks: 0 };
}

/** A GPU at work runs into its usual power limit by design, so only a lowered one counts. */
async function readNvidia(context: ProbeContext): Promise<Throttle[]> {
  const args = [`--query-gpu=${GPU_QUERY}`, "--format=csv,noheader,nounits"];
  const [outcome] = await runTool(context, NVIDIA_SMI, args);
  return (outcome?.stdout ?? "").split("\n").flatMap((line): Throttle | [] => {
    const [hot, warm, braked, ...numbers] = line.split(",").map((cell) => cell.trim());
    const [limit = NaN, usual = NaN, index] = numbers.map(Number);
    if (hot === "Active" || warm === "Active")
      return { part: "GPU", cause: "heat", sign: `GPU ${index} is slowed for heat.` };
    if (braked === "Active")
      return { part: "GPU", cause: "power", sign: `The power supply is braking GPU ${index}.` };
    if (!(limit < LOWERED * usual)) return [];
    const sign = `GPU ${index} is limited to ${limit} W of its usual ${usual} W.`;
    return { part: "GPU", cause: "power", sign, undo: `sudo nvidia-smi -i ${index} -pl ${usual}` };
  });
}
