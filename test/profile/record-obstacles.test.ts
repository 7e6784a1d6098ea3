import { chmodSync, chownSync, readFileSync, statSync, symlinkSync, writeFileSync } from "node:fs";
import { constants } from "node:os";
import { dirname, join } from "node:path";
import { expect, test } from "vitest";
import { counterValue } from "../../src/features/profile/data/counter-report.ts";
import { analyse } from "../../src/features/profile/analysis/hotspots.ts";
import { startingPerf } from "../../src/features/profile/import/perf/data.ts";
import { recordCommand } from "../../src/features/profile/recorders/capture.ts";
import { probePerf } from "../../src/features/profile/recorders/perf/probe.ts";
import { findObstacle } from "../../src/features/profile/recorders/choose.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { llamatach } from "../cli/llamatach.ts";
import { tempFolder } from "../support/folders.ts";
import { need } from "../support/needs.ts";
import { program } from "../support/programs.ts";
import { hotspot, knownWork, refusing, TOUCHED_BYTES, warningOf } from "./known-work.ts";

const NOBODY = 65_534;

/** This machine, with each command changed on its way. */
function rewriting(change, more = {}) {
  const changed = (command) => ({ ...command, argv: change([...command.argv]) });
  return {
    ...localTarget,
    spawn: (command) => localTarget.spawn(changed(command)),
    run: (commands, limits) => localTarget.run(commands.map(changed), limits),
    ...more,
  };
}

/** As another user sees it. What goes through sudo runs as root, once it has read the password. */
function asNobody(context, password = null) {
  need(context, process.getuid() === 0, "needs root, to become another user");
  const drop = [
    program(context, "setpriv"),
    `--reuid=${NOBODY}`,
    `--regid=${NOBODY}`,
    "--clear-groups",
  ];
  const sudo = `[ "$1" = -S ] && read -r typed && [ "$typed" = "$0" ] || { echo "sudo: a password is required" >&2; exit 1; }
    while [ "$1" != -- ]; do shift; done; shift; exec "$@"`;
  const scratch = async () => {
    const held = await localTarget.scratch();
    chownSync(held.path, NOBODY, NOBODY);
    return held;
  };
  const change = (argv) =>
    argv[0] === "sudo" ? ["sh", "-c", sudo, password, ...argv.slice(1)] : [...drop, ...argv];
  return rewriting(change, { scratch });
}

function openWork(context) {
  const work = knownWork(context);
  chmodSync(dirname(work), 0o755);
  return work;
}

test("with no perf on PATH, the error gives the command that installs it", async (context) => {
  need(
    context,
    (await localTarget.list(["/usr/lib/linux-tools"]))[0] === null,
    "has Ubuntu's perf",
  );
  const { status, stdout } = await llamatach({ PATH: tempFolder() }, tempFolder()).run(
    "profile",
    "--json",
    "--",
    "/bin/true",
  );
  expect([status, JSON.parse(stdout).error]).toEqual([
    1,
    expect.objectContaining({ code: "perf-missing", fix: expect.stringMatching(/install/i) }),
  ]);
});

test("Ubuntu's wrapper is passed over for the perf of another kernel", async (context) => {
  const folder = tempFolder();
  const wrapper = join(folder, "perf");
  writeFileSync(wrapper, '#!/bin/sh\necho "WARNING: perf not found for kernel 6.8.0" >&2; exit 2', {
    mode: 0o755,
  });
  const real = (path) =>
    path.startsWith("/usr/lib/linux-tools/") ? program(context, "perf") : path;
  const ubuntu = (kernels) =>
    rewriting((argv) => argv.map(real), {
      which: async () => [wrapper],
      list: async () => [kernels],
      stat: (paths) => localTarget.stat(paths.map(real)),
      readTexts: async () => ["ID=ubuntu\nID_LIKE=debian\n"],
    });
  expect(await probePerf(ubuntu(["6.5.0"]))).toMatchObject({
    path: "/usr/lib/linux-tools/6.5.0/perf",
  });
  expect(await startingPerf(ubuntu(["6.5.0"]))).toBe("/usr/lib/linux-tools/6.5.0/perf");
  expect(await findObstacle(ubuntu([]))).toMatchObject({
    id: "perf-missing",
    fix: expect.stringContaining("linux-tools-$(uname -r)"),
  });
});

test.for([
  ["EPERM", "2", "Uid:\t0\t0\nSeccomp:\t2", "perf-forbidden", "--cap-add PERFMON"],
  [
    "EACCES",
    "4",
    "Uid:\t1000\t1000\nSeccomp:\t0",
    "perf-forbidden",
    "sysctl kernel.perf_event_paranoid=2",
  ],
  ["ENOSYS", "2", "Uid:\t0\t0\nSeccomp:\t0", "perf-unsupported", "--from"],
])(
  "the real perf, refused with %s, gets its cause and its fix",
  async ([errno, paranoid, status, id, fix], context) => {
    program(context, "perf");
    const filter = [refusing(context), String(constants.errno[errno])];
    const target = rewriting((argv) => [...filter, ...argv], {
      readTexts: async () => [paranoid, status],
    });
    const expected = { code: id, fix: expect.stringContaining(fix) };
    await expect(recordCommand(target, { argv: ["true"] })).rejects.toMatchObject(expected);
  },
);

test("a user records without the kernel, and sudo is not tried", async (context) => {
  const paranoid = Number(readFileSync("/proc/sys/kernel/perf_event_paranoid", "utf8"));
  if (paranoid > 2) context.skip("this kernel lets only root record");
  const recording = recordCommand(
    asNobody(context),
    { argv: [openWork(context), "200", "0"] },
    { counters: true },
  );

  const { profile, recorder, counters } = await recording;
  expect(hotspot(analyse(profile), "main").total).toBeGreaterThan(0.9);
  expect(recorder.kernel).toBe(paranoid < 2);
  expect(counterValue(counters[0].report, "context-switches") === null).toBe(paranoid === 2);
});

test("--root raises perf alone, and the kernel's frames have names", async (context) => {
  const target = asNobody(context, "open sesame");
  const keepAs = join(tempFolder(), "kept");
  let output = "";
  const options = {
    root: true,
    frequency: 4000,
    callGraph: "fp",
    keepAs,
    onOutput: (chunk) => (output += chunk),
  };
  const command = { argv: ["sh", "-c", 'id -u; cat; exec "$0" 20 0', openWork(context)] };
  const { profile, recorder } = await recordCommand(target, command, {
    ...options,
    askPassword: async () => "open sesame",
  });
  expect([output, recorder.kernel, statSync(keepAs).mode & 0o777]).toEqual([
    `${NOBODY}\n{ begun 0`,
    true,
    0o600,
  ]);
  expect(
    profile.frames.filter(({ library, known }) => library === "[kernel]" && known),
  ).not.toEqual([]);
  for (const askPassword of [undefined, async () => "wrong"])
    await expect(recordCommand(target, command, { root: true, askPassword })).rejects.toMatchObject(
      { code: "sudo-refused" },
    );
});

test("with no time program, the peak is polled and said to be", async (context) => {
  const which = async (name) => (name.endsWith("time") ? [] : localTarget.which(name));
  const folder = tempFolder();
  symlinkSync(knownWork(context), join(folder, "work"));
  const command = { argv: ["sh", "-c", "./work 400 0; :"], cwd: folder };
  const recording = await recordCommand({ ...localTarget, which }, command, { callGraph: "none" });
  expect(recording.peakResidentBytes).toBeGreaterThan(TOUCHED_BYTES);
  expect(warningOf(recording, "peak-polled")).toContain("time");
});

test("a perf that does not count its samples as it ends, as 7.2 does not, records", async (context) => {
  program(context, "perf");
  const terse = ["sh", "-c", `"$@" 2>&1 | sed 's/ (.* samples)//' >&2`, "sh"];
  const target = rewriting((argv) => (argv[1] === "record" ? [...terse, ...argv] : argv));
  expect(await probePerf(target)).toMatchObject({ record: expect.arrayContaining(["record"]) });
});
