import { InputError } from "../../errors.ts";

/** `HOST`, `USER@HOST`, a name in the user's ssh config, or `ssh://USER@HOST:PORT`. */
export function checkDestination(destination: string): void {
  const refuse = (cause: string, fix: string): InputError =>
    new InputError(
      "bad-target",
      `${JSON.stringify(destination)} is no destination: ${cause}.`,
      fix,
    );
  const usual = "Write it as USER@HOST, or as ssh://USER@HOST:PORT.";
  // ssh hands the user and the host to a ProxyCommand, and that to a shell.
  if (/(^|^ssh:\/\/|@)-/.test(destination)) {
    const fix = "Put ssh's options in ~/.ssh/config, under a Host, and give that name.";
    throw refuse("it starts with -, so ssh would take it for an option", fix);
  }
  if (/^([^@:]*@)?[^@:]+:\d+$/.test(destination)) {
    throw refuse("ssh takes no port in that form", `Write it as ssh://${destination}`);
  }
  if (!/^(ssh:\/\/)?([\p{L}\d_.+@\\-]+@)?[\p{L}\d_.:%[\]-]+$/u.test(destination)) {
    throw refuse(destination === "" ? "it is empty" : "no user or host is spelled so", usual);
  }
}
