import { expect, test } from "vitest";
import { newCandidate } from "../../src/features/pick/kind.ts";
import { main } from "../../src/cli/main.ts";
import { renderReport } from "../../src/index.ts";
import { storedRun } from "../runs/stored.ts";

/** The real run of F16, Q8_0, Q6_K and Q4_K_M after `change`, as the start of its report. */
function answerAfter(change) {
  const run = storedRun("pick");
  change(run, run.candidates);
  const [answer] = renderReport(run, "terminal", { shell: "posix" }).split("\nLOSS\n");
  expect(answer.split("\n").filter((line) => line.length > 80)).toEqual([]);
  return answer.replace(/\s+/g, " ");
}

test("the choice is called the fastest only if the intervals show it", () => {
  expect(answerAfter(() => {})).toContain("no file is proven 5% faster");
  const slower = { ratio: 0.8, low: 0.75, high: 0.85, verdict: "slower" };
  const proven = answerAfter((_, [f16, , q6, q4]) => (f16.speed = q6.speed = q4.speed = slower));
  expect(proven).toContain(
    "It is the fastest within the allowed loss of quality (0.05). It is 1.25x as fast",
  );
});

test("it says why a file is out, where each runs, and that the reference is a substitute", () => {
  const answer = answerAfter((run, [f16, q8, q6, q4]) => {
    const problem = { message: "It needs more." };
    Object.assign(f16, newCandidate(f16), { fits: false, problem });
    run.groups[0].reference = { name: q8.name, model: q8.model, named: false };
    run.engines[0].devices = [
      { name: "CUDA0", description: "A card", memoryBytes: 1, freeBytes: 1 },
    ];
    q8.settings.ngl = 28;
    Object.assign(q6, { beatenBy: q4.name, settings: { ...q6.settings, ngl: 33, ncmoe: 12 } });
    Object.assign(q4.speed, { ratio: 1.3, low: 1.2, high: 1.4 });
    run.goal.maxKld = 0.03;
  });
  for (const part of [
    /F16 - - - 691.9 MiB does not fit .*F16: It needs more/,
    /Q8_0 reference .* GPU 28\/33, choice/,
    /GPU, ncmoe 12.* beaten by/,
    /loss unclear/,
    /The loss of Q4_K_M, 0.029 to 0.035, is not shown to be within the limit/,
    /Q8_0 \(the most precise that runs\).* That reference is itself quantised/,
    /"GPU 28\/33" has 28 of 33 layers on the GPU.*"ncmoe 12" keeps the experts of 12 layers/,
  ])
    expect(answer).toMatch(part);
});

test("with no choice, it names the limit and offers no tune", () => {
  const answer = answerAfter((run) =>
    Object.assign(run, { choice: null, goal: { maxKld: null, minSpeed: 90 } }),
  );
  expect(answer).toContain("No file generates 90 tokens a second.");
  expect(answer.match(/too slow/g)).toHaveLength(4);
  expect(answer).not.toContain("llamatach tune");
});

test("a budget is refused, with the time to expect and the way to shorten it", async () => {
  let said = "";
  const stderr = { write: (text) => (said += text) };
  const io = { stdout: stderr, stderr, env: {}, signal: new AbortController().signal };
  expect(await main(["pick", "models", "--budget", "1m"], io)).toBe(2);
  expect(said).toMatch(/no time limit.*a minute.*fewer\sfiles/s);
});
