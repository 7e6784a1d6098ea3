/** Makes a shell's line fail when any stage of a pipeline does. */

import { InputError } from "../errors.ts";
import type { Target } from "./target.ts";

/*
 * Debian's /bin/sh has no pipefail, and bash's would also fail `yes | head`, whose first stage
 * SIGPIPE (141) ends. So the stages' statuses are read before each command, and as each shell ends.
 * A last stage counts unless the line tests its status, which is when ERR is raised.
 */
const CHECK_STAGES = `llamatach_check() {
  if [ "$BASH_SUBSHELL" != "$llamatach_shell" ]; then
    llamatach_shell=$BASH_SUBSHELL
    trap 'llamatach_check "\${PIPESTATUS[@]}"' EXIT
  fi
  while [ $# -gt 1 ]; do
    if [ "$1" != 0 ] && [ "$1" != 141 ]; then
      trap - DEBUG ERR EXIT
      echo "A stage of a pipeline exited with status $1." >&2
      [ "$BASH_SUBSHELL" = 0 ] || kill -USR1 $$
      exit "$1"
    fi
    shift
  done
}
llamatach_last() { [ $# = 1 ] || llamatach_check "$@" 0; }
trap 'exit 1' USR1
set -ET
trap 'llamatach_last "\${PIPESTATUS[@]}"' ERR
trap 'llamatach_check "\${PIPESTATUS[@]}"' DEBUG
llamatach_line=$1
shift
eval "$llamatach_line

exit"`;

export async function checkedPipelines(target: Target, line: string): Promise<string[]> {
  const [bash] = await target.which("bash");
  if (bash) return [bash, "--posix", "-c", CHECK_STAGES, "sh", line];
  throw new InputError(
    "bad-command",
    "A pipeline needs bash, since /bin/sh does not tell when its first stages fail.",
    "Install bash, or put the pipeline in a script that fails when they do.",
  );
}
