import { readFileSync } from "node:fs";
import { describe, expect, test } from "vitest";
import { readProgram } from "../../src/terminal/command-line.ts";
import { parseMetric, readMetric } from "../../src/features/bench/command-metric.ts";
import { hideSecretsInWords } from "../../src/system/secrets.ts";
import { localTarget } from "../../src/system/target/local.ts";
import { parseTime } from "../../src/system/target/peak-memory.ts";
import { sample } from "../support/needs.ts";

const read = (text, ...outputs) => readMetric(parseMetric(text, "higher"), outputs);

describe("a metric", () => {
  test.for([
    ["([\\d.]+) tok/s", "warm\n41.5 tok/s\n", 41.5],
    ["tps=([\\d.]+)", "tps=12.5.", 12.5],
    ["^speed: (\\S+)$", "speed: \x1b[1m1.5e3\x1b[0m\r\nend\r\n", 1500],
    ["(prompt|eval) (?<tg>\\d+)", "eval 7", 7],
    ["(?P<tg>\\d+) t/s", "7 t/s", 7],
    ["[0-9]+", "took 12", 12],
    ["(\\S+) t/s", "1,234.5 t/s", 1234.5],
    ["(\\S+) t/s", "12,5 t/s", 12.5],
    ["(\\S+) t/s", "1.234,5 t/s", 1234.5],
    ["([\\d.]+) tok/s", "1,050.0 tok/s", 1050],
    ["([\\d.]+) tok/s", "1.050,5 tok/s", 1050.5],
    ["([\\d.]+) tok/s", "1'050.0 tok/s", 1050],
    ["([\\d.]+) tok/s", "1\u202f050,5 tok/s", 1050.5],
    ["([\\d.]+) tok/s", "1.05e+3 tok/s", 1050],
    ["(\\d+) tok/s", "41.5 tok/s", 41.5],
    ["tps=([\\d.]+)", "tps=1,050.0", 1050],
    ["tps=([\\d.]+)", "tps=41.5,7", 41.5],
    ["512,([\\d.]+)", "512,410.5", 410.5],
    ["([\\d.]+) tok/s", "run 3 41.5 tok/s", 41.5],
    ["([\\d.]+) tok/s", "pp512,550.3 tok/s", 550.3],
    ["([\\d.]+) tok/s", "run_3_550.5 tok/s", 550.5],
    ["([\\d.]+) tok/s", "1,2,55.3 tok/s", 55.3],
    ["([\\d.]+) tok/s", "tg 128 550.3 tok/s", 550.3],
    ["speed.*?([\\d.]+) tok/s", "speed: 1,050.0 tok/s", 1050],
    ["speed: ([\\d.]+).*tok/s", "speed: 1,550.0 tok/s", 1550],
    ["speed=([\\d.]+),", "speed=550.123,7", 550.123],
    ["$[1].avg_ts", '[\n  {"avg_ts": 1},\n  {"avg_ts": 2}\n]\n', 2],
    [".[-1].avg_ts", 'loading\n[\n  {"avg_ts": 1},\n  {"avg_ts": 3}\n]\ndone\n', 3],
    ["timings.per_second", '[info] up\n{"timings": {"per_second": "4.5"}}\n{"end": true}', 4.5],
    ["results.0.tps", '{"results": [{"tps": 8}]}', 8],
    ['$["a b"].c', '{"a b": {"c": 9}}', 9],
    ["$", "17\n", 17],
  ])("%s reads %j", ([text, output, value]) => {
    expect(read(text, output)).toEqual({ value, several: false });
  });

  test("is found after 200,000 dots", () => {
    expect(read("([\\d.]+) tok/s", `${".".repeat(200_000)}\n7 tok/s`).value).toBe(7);
  });

  test("is the last match, on stdout before stderr", () => {
    expect(read("(\\d+) t/s", "1 t/s\r2 t/s", "3 t/s")).toEqual({ value: 2, several: true });
    expect(read("(\\d+) t/s", "text", "3 t/s").value).toBe(3);
  });

  test.for([
    ["(\\d+) t/s", "none", /nothing matches/],
    ["(\\S+) t/s", "0 t/s", /not a number above zero/],
    ["(\\S+) t/s", "nan t/s", /not a number/],
    ["(\\S+) t/s", "1,234 t/s", /thousands or decimals/],
    ["([\\d.]+) tok/s", "1,050 tok/s", /thousands or decimals/],
    ["([\\d.]+) tok/s", "1 050.0 tok/s", /space may mark thousands/],
    ["speed: ([\\d.]+)", "speed: 1 050.0", /space may mark thousands/],
    ["speed=([\\d.]+)", "speed=550.123,7", /may part two numbers/],
    ["([\\d.]+) tok/s", "512,550.3 tok/s", /may part two numbers/],
    ["([\\d.]+) tok/s", "at -5 tok/s", /not a number above zero/],
    ["(a+)+b", "a".repeat(60), /took over 5 s/],
    ["a.length", '{"a": [1]}', /no JSON there has that path/],
    ["a", '{"a": null}', /it is null/],
    ["a", '{"a": [5]}', /it is \[5\]/],
  ])("%s is not guessed from %j", ([text, output, problem]) => {
    expect(read(text, output).problem).toMatch(problem);
  });

  test.for(["", "(\\d+", "$..tps", "(?<a>1)(?<b>2)"])("%j is refused", (text) => {
    expect(() => parseMetric(text, "higher")).toThrow(/The metric/);
  });
});

describe("a command line", () => {
  test("is split as a shell would, with its leading variables", async () => {
    const line = `\uFEFFA='b c' echo "x | y" '$HOME *' \\; \\\r\n  "\\$5"\r\n`;
    expect((await readProgram(localTarget, line, false)).command).toEqual({
      argv: ["echo", "x | y", "$HOME *", ";", "$5"],
      env: { A: "b c" },
    });
  });

  test("shares its shell with its rivals, and a quoted bar is no pipe", async () => {
    const shellOf = async (line, rivals) =>
      (await readProgram(localTarget, line, true, rivals)).command.argv[0];
    expect(await shellOf("echo 'a|b'", [])).toBe("/bin/sh");
    expect(await shellOf("echo", ["echo | cat"])).toMatch(/bash$/);
  });

  test.for(["a | b", "a&&b", "a > f", "$HOME", '"$(date)"', "*.gguf", "~/m", "a\nb", "a # b"])(
    "with %j needs --shell",
    async (rest) => {
      const refusal = { code: "bad-command", fix: expect.stringContaining("--shell") };
      await expect(readProgram(localTarget, `echo ${rest}`, false)).rejects.toMatchObject(refusal);
    },
  );

  test.for([
    [" ", /empty/],
    ["A=b", /empty/],
    ["echo 'a", /never closed/],
    ["no-such-program-here", /on PATH/],
    ["./no/such", /no program/],
    ["./package.json", /cannot be run/],
  ])("%j is refused before it runs", async ([line, cause]) => {
    await expect(readProgram(localTarget, line, false)).rejects.toThrow(cause);
  });
});

describe("secrets", () => {
  test.for([
    [["HF_TOKEN=s3cret", "run", "--api-key", "s3cret", "--password=s3cret", "--token", "s3cret"]],
    [
      [
        "curl",
        "-H",
        "Authorization: Bearer s3cret",
        "--header=X-Api-Key: s3cret",
        "-u",
        "me:s3cret",
      ],
    ],
    [["run", "https://me:s3cret@example.org/a", "--url=https://example.org/?sig=s3cret"]],
    [
      [
        "run",
        "-d",
        '{"api_key": "s3cret"}',
        "redis://:s3cret@example.org",
        `hf_${"s3cret".repeat(5)}`,
      ],
    ],
    [["sh", "-c", `API_KEY='s3cret s3cret' run|curl -H "Authorization: Bearer s3cret"`]],
    [["sh", "-c", `bash -c 'run --api-key "s3cret"'; export A_TOKEN=s3cret`]],
    [["sh", "-c", String.raw`run -d "{\"accessToken\":\"s3cret\"}"`]],
    [["sh", "-c", "run;FOO=s3cret;run"]],
    [["sh", "-c", "PGPASSWORD=$(echo s3cret) run"]],
    [["run", "{'password': 's3cret'}", "--dbPass=s3cret", "-su", "bob:s3cret"]],
  ])("are hidden in %j", ([argv]) => {
    expect(hideSecretsInWords(argv).join(" ")).not.toContain("s3cret");
  });

  test("leave the rest as it was written", () => {
    const plain = ["run", "--max-tokens", "5", "--key-file=k", "-p", 'it\'s a  "test"', "a=b"];
    expect(hideSecretsInWords(plain)).toEqual(plain);
    expect(hideSecretsInWords(["sh", "-c", "A_KEY=x run  'a b' | tail -1"]).at(-1)).toBe(
      "A_KEY=<hidden> run  'a b' | tail -1",
    );
  });
});

test("macOS's time gives the peak in bytes", (context) => {
  const text = readFileSync(sample(context, "profiles/jc/time-l.out"), "utf8");
  expect(parseTime(text).peakBytes).toBe(688128);
});
