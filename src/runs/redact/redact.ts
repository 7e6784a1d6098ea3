/** What may leave this machine. docs/results.md tells users what is left out. */
import { homedir, hostname, userInfo } from "node:os";
import {
  HIDDEN,
  hideSecretsInText,
  hideSecretsInWord,
  isSecretVariable,
} from "../../system/secrets.ts";
import { folderRemover, homeOwners } from "./folders.ts";
import { findHosts } from "./hosts.ts";
import { nameRemover } from "./names.ts";
import { type Found, mapStrings, stringsOf } from "./strings.ts";
import { withoutFreeValues } from "./free-values.ts";
import { withoutSecrets } from "./stored.ts";
import { distinct } from "../../system/distinct.ts";

/** Who and where we are. A run may come from elsewhere, so its own strings are searched too. */
export interface Identity {
  home: string;
  users: readonly string[];
  hosts: readonly string[];
}

/** A driver's 31.0.15.46 is no address. */
const VERSION = /(^|[._])(release|driver|runtime|version)$/;
const TARGET = /(^|\.)system\.target$/;
const MAIL = /(?<![\w.+-])[\w.+-]+@(?:[a-z\d-]+\.)+(?!gguf\b)[a-z]{2,}\b/gi;
const LOGIN = /(?<![\w.-])[\w.-]+(?=@(?:HOST\d|\d+\.\d+\.\d+\.\d))/g;
/** These tell one machine from another, and are no secret on it. The first group of each is kept. */
const SERIAL_NUMBERS: readonly RegExp[] = [
  // GPU-5d3a0c4e-91b2-7f60-8a11-0c2d4e6f8a9b, which CUDA takes cut short too, and AMD's GPU-4b2c1a9f8d3e6f7a
  /(\b(?:GPU|MIG)-)[\da-f]{8,}(?:-[\da-f]+)*/gi,
  /()\b[\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12}\b/gi,
  /()(?<![\w:])[\da-f]{2}(?::[\da-f]{2}){5}(?![\w:])/gi,
  /(\bserial(?:[ _-]?(?:number|no\.?))?(?: \(system\))?"? *[:=] *"?)[\w-]+/gi,
];

export interface SharingOptions {
  /** The user has seen the free-form values in the run's commands, and wants them shared. */
  keepValues?: boolean | undefined;
}

/** The same run, with nothing private that can be recognised, and no free-form value in its commands. */
export function redact<T extends object>(run: T, { keepValues }: SharingOptions = {}): T {
  const anonymous = anonymise(withoutSecrets(run));
  return keepValues ? anonymous : withoutFreeValues(anonymous);
}

/** With no folder, user name, host name, address, serial number or token. */
export function anonymise<T extends object>(run: T, identity: Identity = localIdentity()): T {
  // Each trial repeats most of the strings of the one before.
  const keyOf = ({ field, before, text }: Found): string => `${field}\0${before}\0${text}`;
  const strings = distinct(stringsOf(run), keyOf);
  const hosts = findHosts(strings);
  // ssh://USER@HOST:PORT, or any part of it.
  const target = strings.find(({ field }) => TARGET.test(field))?.text ?? "";
  const [, login, machine] = /^(?:ssh:\/\/)?(?:(.+)@)?([^:]+)/.exec(target) ?? [];
  const users = [...identity.users, ...homeOwners(strings), ...(login ? [login] : [])];
  const ours = [...identity.hosts, ...(machine ? [machine] : [])];
  const withoutFolders = folderRemover(strings, identity.home, users);
  const withoutNames = nameRemover(
    new Map([
      ...users.map((user) => [user.toLowerCase(), "USER"] as const),
      ...ours.flatMap((host) => spellings(host.toLowerCase(), "HOST")),
      ...[...hosts.names].flatMap(([host, placeholder]) => spellings(host, placeholder)),
    ]),
    strings,
  );
  const cleaned = (found: Found): string => {
    if (/(^|\.)directory$/.test(found.field)) return ".";
    if (TARGET.test(found.field)) return "HOST";
    if (/(^|\.)text\.path$/.test(found.field)) return "FILE";
    const named = hosts
      .hideNames(withoutFolders(withoutSerialNumbers(withoutKnownSecrets(found))))
      .replace(MAIL, "USER@HOST")
      .replace(LOGIN, "USER");
    const text = VERSION.test(found.field) ? named : hosts.hideAddresses(named);
    const hidden = withoutNames({ ...found, text });
    // A server can only listen on an address that its machine has.
    const listens =
      found.before === "--host" ||
      /^(--host|LLAMA_ARG_HOST)=/.test(hidden) ||
      found.field.endsWith(".LLAMA_ARG_HOST");
    return listens ? hidden.replace(/(?<=^|=)HOST\d*$/, "127.0.0.1") : hidden;
  };
  const texts = new Map(strings.map((found) => [keyOf(found), cleaned(found)]));
  return mapStrings(run, (found) => texts.get(keyOf(found)) ?? "");
}

function withoutKnownSecrets({ text, field, before }: Found): string {
  const variable = /(?:^|\.)env(?:ironment)?\.(\w+)$/.exec(field)?.[1];
  if (variable && isSecretVariable(variable)) return HIDDEN;
  const isWord = before !== "" || /(argv|Command)$/.test(field);
  return isWord ? hideSecretsInWord(text, before) : hideSecretsInText(text);
}

function withoutSerialNumbers(text: string): string {
  return SERIAL_NUMBERS.reduce((rest, pattern) => rest.replace(pattern, `$1${HIDDEN}`), text);
}

/** A host with and without its domain. */
function spellings(host: string, placeholder: string): [string, string][] {
  return [
    [host, placeholder],
    [host.replace(/\..*/, ""), placeholder],
  ];
}

function localIdentity(): Identity {
  const { USER, LOGNAME, USERNAME, SUDO_USER, HOSTNAME, COMPUTERNAME } = process.env;
  const given = (names: (string | undefined)[]): string[] => names.flatMap((name) => name || []);
  return {
    home: homedir(),
    users: given([accountName(), USER, LOGNAME, USERNAME, SUDO_USER]),
    hosts: given([hostname(), HOSTNAME, COMPUTERNAME]),
  };
}

function accountName(): string | undefined {
  try {
    return userInfo().username;
  } catch {
    // A container may run under a number that has no account.
    return undefined;
  }
}
