import { InputError } from "../../system/errors.ts";

const REPO =
  /^(?:(?:https?:\/\/|ssh:\/\/git@)?(?:www\.)?github\.com\/|git@github\.com:)?([a-z\d][\w-]{0,38}\/(?!\.{1,2}\/?$)[\w.-]{1,100}?)(?:\.git)?\/?$/i;

/** OWNER/NAME, from that or from the repository's address on GitHub. */
export function repoNamed(text: string): string {
  const name = REPO.exec(text.trim())?.[1];
  if (name) return name;
  throw new InputError(
    "bad-repo",
    // An address may hold a token.
    `"${text.replace(/\/\/[^/]*@/, "//")}" is not the name of a repository on GitHub.`,
    "Give it as OWNER/NAME, to --repo or to `llamatach config repo`.",
  );
}
