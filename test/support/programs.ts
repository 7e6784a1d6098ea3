import { spawn } from "node:child_process";
import { existsSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { quote } from "shlex";
import { need } from "./needs.ts";

/** The path of a program on PATH. */
export function program(context, name) {
  const paths = process.env.PATH.split(delimiter).map((folder) => join(folder, name));
  return need(context, paths.find(existsSync), `needs ${name}`);
}

/** Puts a program called `name` in `folder`, which runs `argv` with its own arguments after it. */
export function addProgram(folder, name, ...argv) {
  writeFileSync(join(folder, name), `#!/bin/sh\nexec ${argv.map(quote).join(" ")} "$@"\n`, {
    mode: 0o755,
  });
}

/** Runs `argv` on a real terminal, and types the next of `inputs` each time that `prompt` shows. */
export function onTerminal(context, argv, options, prompt, inputs) {
  const line = `exec ${argv.map(quote).join(" ")}`;
  const child = spawn(program(context, "script"), ["-qec", line, "/dev/null"], {
    ...options,
    env: { ...options.env, SHELL: "/bin/sh" },
  });
  context.onTestFinished(() => child.kill());
  let screen = "";
  let typed = 0;
  child.stdout.setEncoding("utf8").on("data", (text) => {
    screen += text;
    if (typed < inputs.length && screen.split(prompt).length - 1 > typed)
      child.stdin.write(inputs[typed++]);
  });
  return new Promise((end) =>
    child.once("close", (status) => end({ status, screen: screen.replaceAll("\r", "") })),
  );
}
