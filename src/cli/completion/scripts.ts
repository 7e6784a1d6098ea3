/**
 * Each script only hands the line to `llamatach __complete` and shows the answer, so an installed
 * one stays right after an update. The answer has a line for each word: the word, a tab, its meaning.
 */
import { fingerprint } from "../../system/store/cache.ts";
import type { ShellName } from "./command.ts";

const SIGNATURE = /# Written by llamatach, which replaces it unless it is edited: (\w+)\n$/;

const SCRIPTS: Readonly<Record<ShellName, string>> = {
  bash: `_llamatach() {
  local word meaning
  COMPREPLY=()
  while IFS=$'\\t' read -r word meaning; do
    COMPREPLY+=("$word")
  done < <(LLAMATACH_LINE=\${COMP_LINE:0:COMP_POINT} LLAMATACH_WORD=$2 \\
    command llamatach __complete bash 2>/dev/null)
  case \${COMPREPLY[0]-} in
    */) compopt -o nospace 2>/dev/null ;;
    *=) compopt -o nospace +o filenames 2>/dev/null ;;
  esac
  # In a list, readline marks each folder with a slash of its own.
  (( \${#COMPREPLY[@]} > 1 )) && COMPREPLY=("\${COMPREPLY[@]%/}")
  return 0
}
complete -o filenames -F _llamatach llamatach
`,
  zsh: `#compdef llamatach
_llamatach() {
  local row
  local -a open whole
  for row in \${(f)"$(LLAMATACH_LINE="\${words[1,CURRENT]}" \\
    command llamatach __complete zsh 2>/dev/null)"}; do
    case $row in
      *[/=]) open+=("$row") ;;
      *) row=\${\${row//\\\\/\\\\\\\\}//:/\\\\:}; whole+=("\${row/$'\\t'/:}") ;;
    esac
  done
  compset -P 1 '--[^=/]##='
  compset -P '*/'
  compadd -S '' -a open
  _describe llamatach whole
  (( compstate[nmatches] ))
}
if [[ \${funcstack[1]-} == _llamatach ]]; then
  _llamatach
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i }
  compdef _llamatach llamatach
fi
`,
  fish: `function __llamatach_complete
    set -lx LLAMATACH_LINE (commandline -cp | string collect)
    command llamatach __complete fish 2>/dev/null
end
complete -c llamatach -e
complete -c llamatach -f -a '(__llamatach_complete)'
`,
  powershell: `Register-ArgumentCompleter -Native -CommandName llamatach -ScriptBlock {
    param($word, $command, $cursor)
    $length = $cursor - $command.Extent.StartOffset
    $env:LLAMATACH_LINE = $command.Extent.Text.PadRight($length).Substring(0, $length)
    $rows = llamatach __complete powershell 2>$null | ConvertFrom-Json
    $env:LLAMATACH_LINE = $null
    foreach ($row in $rows) {
        [Management.Automation.CompletionResult]::new($row.text, $row.word, $row.type, $row.meaning)
    }
    # Given nothing at all, PowerShell would offer every file.
    if (-not $rows) { '' }
}
`,
};

export function completionScript(shell: ShellName): string {
  const script = SCRIPTS[shell];
  return `${script}# Written by llamatach, which replaces it unless it is edited: ${fingerprint(script)}\n`;
}

/** Whether some release wrote this, and nobody has changed it since. */
export function isUnedited(text: string): boolean {
  const script = text.replaceAll("\r\n", "\n");
  return SIGNATURE.exec(script)?.[1] === fingerprint(script.replace(SIGNATURE, ""));
}
