/*
 * All that runs on the target, in POSIX sh. Each script ends what it says with a mark, a NUL and a
 * random word, which tells it from a start-up file's banner and from a program's own output. Every
 * variable starts with lt_, so that none of the user's is changed.
 */
import type { Command } from "../target.ts";

/**
 * The only text that the login shell parses. sh, bash, zsh, fish and csh read it alike. The rest
 * comes on standard input, of which `read` takes one line and no more.
 */
export const REMOTE_COMMAND = `exec /bin/sh -c 'IFS= read -r lt_line && eval "$lt_line"'`;

/**
 * Runs one program, as the leader of its process group. It notes itself where the agent will find
 * it, waits for a line from `jobLine`, and at the end kills what the program left behind.
 */
const JOB = String.raw`
trap : HUP INT TERM
rm -f "$lt_root/ended/$$"
true >"$lt_root/jobs/$$" || exit
printf '\0%s %s\n' "$lt_mark" $$
printf '\0%s %s\n' "$lt_mark" $$ >&2
exec 3>&2 2>/dev/null
lt_end() {
  printf '\0%s %s\n' "$lt_mark" "$*" >&3
  if [ -n "$lt_groups" ]; then
    for lt_pid in $(pgrep -s $$); do [ "$lt_pid" = $$ ] || kill -s KILL "$lt_pid"; done
  fi
  true >"$lt_root/ended/$$"
  kill -s KILL -- -$$
  exit
}
lt_find() {
  eval "$lt_env"
  case $1 in
    */*) [ -e "$1" ] || return 2; [ -f "$1" ] && [ -x "$1" ] ;;
    *) IFS=:; set -f; for lt_dir in $PATH; do [ -f "$lt_dir/$1" ] && [ -x "$lt_dir/$1" ] && return; done; return 2 ;;
  esac
}
IFS= read -r lt_line || lt_end ENOENT
eval "$lt_line"
cd "$lt_cwd" || lt_end ENOENT
(lt_find "$1")
case $? in 0) ;; 2) lt_end ENOENT ;; *) lt_end EACCES ;; esac
lt_start=$(date +%s%N)
(eval "$lt_env"; exec "$@" 2>&3 3>&-)
lt_code=$?
lt_end $lt_code "$lt_start" "$(date +%s%N)" "$([ $lt_code -le 128 ] || kill -l $lt_code)"
`;

/** Each question prints its answer, and its status says whether that is one. */
const QUESTIONS = String.raw`
lt_text() { [ -f "$1" ] && head -c 16777216 "$1"; }
lt_read() { { true <"$1"; } 2>&1 || return; tail -c +"$2" "$1" | head -c "$3"; }
lt_list() {
  [ -d "$1" ] && [ -r "$1" ] || return
  for lt_file in "$1"/* "$1"/.[!.]* "$1"/..?*; do
    if [ -e "$lt_file" ] || [ -h "$lt_file" ]; then printf '%s\0' "@{lt_file##*/}"; fi
  done
}
lt_stat() {
  if [ -e "$1" ]; then $lt_stat "$1" 2>&1 && { readlink -f "$1" || printf '%s\n' "$1"; }; return; fi
  lt_file=$1
  while [ -n "$lt_file" ] && [ ! -e "$lt_file" ]; do lt_file=@{lt_file%/*}; done
  if [ -d "$lt_file" ] && [ ! -x "$lt_file" ]; then echo Permission denied; return 1; fi
}
lt_link() { ln -s "$1" "$2" 2>&1; }
lt_make() { mkdir -p "$1" 2>&1; }
lt_remove() { rm -rf "$1" 2>&1; }
lt_unlink() { rm -f "$1" 2>&1; }
lt_rename() { mv -f "$1" "$2" 2>&1; }
lt_note() { printf '%s' "$2" >"$lt_root/$1"; }
lt_lock() {
  mkdir -p "@{1%/*}" 2>&1 || return
  if ! lt_why=$(mkdir "$1" 2>&1); then
    [ -d "$1" ] || { printf '%s' "$lt_why"; return 1; }
    lt_time=$($lt_stat "$1") || { echo held; return; }
    lt_time=@{lt_time##*:}
    if [ $(($(date +%s) - @{lt_time%.*})) -le 5 ] || ! { rmdir "$1" && mkdir "$1"; }; then echo held; return; fi
  fi
  lt_note "locks/$2" "$1"
}
lt_unlock() { rm -f "$lt_root/locks/$2"; rmdir "$1"; }
lt_kill() {
  [ -f "$lt_root/jobs/$1" ] && [ ! -e "$lt_root/ended/$1" ] || return 0
  true >"$lt_root/ended/$1"
  kill -s KILL -- "-$1" || kill -s KILL "$1"
  pkill -KILL -s "$1"
  return 0
} 2>/dev/null
lt_system() {
  uname -r
  if [ -r /proc/stat ]; then cat /proc/stat /proc/meminfo; grep -m 1 '^model name' /proc/cpuinfo; grep Cpus_allowed_list /proc/self/status
  else /usr/sbin/sysctl hw.ncpu hw.memsize hw.physmem machdep.cpu.brand_string; fi
  return 0
}
lt_hello() {
  lt_bin=$(command -v llamatach) && lt_bin=$(readlink -f "$lt_bin")
  printf '%s\0' $$ "$lt_root" "$(uname -s)" "$(uname -m)" "$(uname -n)" "$PWD" "$(command -v node)" "$lt_bin" \
    "$(grep -m 1 '"version"' "@{lt_bin%/dist/cli/*}/package.json")" \
    "$(cut -c 1-48 /proc/net/tcp /proc/net/tcp6 || netstat -an)"
  (eval "$lt_locale"; env -0 || env | tr '\n' '\0')
}
`;

/**
 * Answers each line in the background, one answer at a time. When its input ends, or stays silent
 * for `lt_patience` turns of 2 s, it kills every job and removes all that it made. The sign of life
 * is an empty file, which a full disk still takes.
 */
const AGENT = String.raw`
lt_clean() {
  trap '' HUP INT TERM PIPE
  mv "$lt_root/jobs" "$lt_root/last" && for lt_job in "$lt_root"/last/*; do
    lt_job=@{lt_job##*/}
    [ "$lt_job" = '*' ] || [ -e "$lt_root/ended/$lt_job" ] && continue
    kill -s KILL -- "-$lt_job" || kill -s KILL "$lt_job"
    pkill -KILL -s "$lt_job"
  done
  for lt_file in "$lt_root"/litter/*; do [ -f "$lt_file" ] && rm -f "$(cat "$lt_file")"; done
  for lt_file in "$lt_root"/locks/*; do [ -f "$lt_file" ] && rmdir "$(cat "$lt_file")"; done
  rm -rf "$lt_root" || { sleep 1; rm -rf "$lt_root"; }
  kill -s KILL -- -$$ || kill -s KILL "$lt_watch"
  exit
} 2>/dev/null
lt_root=$(mktemp -d "@{TMPDIR:-/tmp}/llamatach-XXXXXX") && lt_root=$(cd "$lt_root" && pwd -P) || exit 3
trap lt_clean EXIT HUP INT TERM PIPE
mkdir "$lt_root/jobs" "$lt_root/ended" "$lt_root/runs" "$lt_root/locks" "$lt_root/litter" &&
  printf '%s' "$lt_job" >"$lt_root/job" && mkfifo "$lt_root/turn" || exit 3
exec 5<>"$lt_root/turn" 2>/dev/null
echo >&5
lt_stat='stat -L -c %f:%s:%.3Y'
case $($lt_stat /) in *:*:[0-9]*) ;; *) lt_stat='stat -L -c %f:%s:%Y' ;; esac
$lt_stat / >/dev/null || lt_stat='stat -L -f %Xp:%z:%.3Fm'
if [ -n "@{LC_ALL+x}" ]; then lt_all=$LC_ALL; lt_locale='LC_ALL=$lt_all'; else lt_locale='unset LC_ALL'; fi
export LC_ALL=C
lt_said() { printf '\0%s %s %s\n' "$lt_mark" "$1" "$2"; }
lt_run() {
  lt_file=$lt_root/runs/$1
  (
    eval "$lt_locale"
    if command -v setsid >/dev/null; then printf '%s\n' "$2" | setsid /bin/sh "$lt_root/job"
    else set -m; /bin/sh "$lt_root/job" <<END
$2
END
    fi
  ) >"$lt_file.out" 2>"$lt_file.err" 5>&-
  read -r lt_turn <&5
  head -c 4000100 "$lt_file.out"; lt_said "$1.out" 0
  head -c 4000100 "$lt_file.err"; tail -c +4000101 "$lt_file.err" | tail -c 200; lt_said "$1.err" 0
  echo >&5
  true >"$lt_file.done"
  rm -f "$lt_file.out" "$lt_file.err"
}
lt_stop() {
  lt_file=$lt_root/runs/$1
  until [ -s "$lt_file.out" ]; do
    [ ! -e "$lt_file.done" ] || return
    sleep 0.05 || sleep 1
  done
  lt_kill "$(head -n 1 "$lt_file.out" | cut -d ' ' -f 2)"
}
(
  lt_silent=0
  while sleep 2 && [ $lt_silent -lt $lt_patience ]; do
    if [ -e "$lt_root/beat" ]; then lt_silent=0; rm -f "$lt_root/beat"; else lt_silent=$((lt_silent + 1)); fi
    for lt_file in "$lt_root"/locks/*; do [ -f "$lt_file" ] && touch -c "$(cat "$lt_file")"; done
  done
  kill -s TERM $$
) </dev/null >/dev/null &
lt_watch=$!
lt_said ready 0
while IFS= read -r lt_line; do
  true >"$lt_root/beat"
  [ -z "$lt_line" ] || { eval "$lt_line" </dev/null & }
  jobs >/dev/null
done
`;

/** Defines the variable through which `word` writes a line break. */
const LINE_BREAK = `lt_nl=$(printf '\\nx'); lt_nl=\${lt_nl%x}`;

interface AgentSetup {
  mark: string;
  /** Another, since a job's output may travel inside an answer. */
  jobMark: string;
  /** Folders to put before the target's `PATH`. */
  path: readonly string[];
  silenceSeconds: number;
}

/** The first line that the connection's own shell reads. */
export function agentLine({ mark, jobMark, path, silenceSeconds }: AgentSetup): string {
  const folders = path.map((folder) =>
    /^~(\/|$)/.test(folder) ? `"$HOME"${word(folder.slice(1))}` : word(folder),
  );
  const job = [LINE_BREAK, `lt_mark=${jobMark}`, "lt_root=${0%/job}", pathLine(folders), JOB].join(
    "\n",
  );
  const script = [
    `lt_mark=${mark}; lt_patience=${Math.ceil(silenceSeconds / 2)}; lt_job=${word(job)}`,
    pathLine(folders),
    // A template literal cannot hold the shell's own ${...}.
    (QUESTIONS + AGENT).replaceAll("@{", "${"),
  ].join("\n");
  return `${LINE_BREAK}; eval ${word(script)}\n`;
}

/** The first line that a session reads. */
export function sessionLine(root: string): string {
  return `${LINE_BREAK}; exec /bin/sh ${word(`${root}/job`)}\n`;
}

function pathLine(folders: readonly string[]): string {
  const first = folders.map((folder) => `${folder}:`).join("");
  return first && `case $PATH in ${first}*) ;; *) PATH=${first}$PATH ;; esac`;
}

/** One word for the target's /bin/sh, on one line. The login shell never sees it. */
export function word(text: string): string {
  return `'${text.replaceAll("'", `'\\''`).replaceAll("\n", `'"$lt_nl"'`)}'`;
}

export function words(texts: readonly string[]): string {
  return texts.map(word).join(" ");
}

/** What a job needs to know of `command`, as variables. It is never on a command line. */
export function jobLine({ argv, env = {}, cwd = ".", startsGroups }: Command): string {
  const changes = Object.entries(env)
    .filter(([name]) => /^[a-z_]\w*$/i.test(name))
    .map(([name, value]) =>
      value === undefined ? `unset ${name}` : `export ${name}=${word(value)}`,
    );
  // A bare name would be looked for on CDPATH.
  const folder = cwd.startsWith("/") ? cwd : `./${cwd}`;
  return `lt_groups=${startsGroups ? 1 : ""}; lt_cwd=${word(folder)}; lt_env=${word(changes.join(";"))}; set -- ${words(argv)}`;
}

/** No program can be given these, and the shell would drop the byte unseen. */
export function holdsNul({ argv, env = {}, cwd }: Command): boolean {
  return [...argv, ...Object.values(env), cwd].some((text) => text?.includes("\0"));
}
