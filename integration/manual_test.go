package integration

import (
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// Each script prints what its shell offers for the line in $LINE.
var completers = map[string]string{
	"bash": `source share/bash-completion/completions/skerry
		read -ra COMP_WORDS <<<"$LINE"; COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
		_skerry_skerry skerry "${COMP_WORDS[-1]}"; echo "${COMPREPLY[@]}"`,
	"fish": `set fish_complete_path; source share/fish/vendor_completions.d/skerry.fish; complete -C "$LINE"`,
	// zsh completes only on a terminal. The completed line is then run, by a function that prints it.
	"zsh": `zmodload zsh/zpty; zpty shell zsh -f
		zpty -w shell 'fpath=($PWD/share/zsh/site-functions $fpath); autoload compinit; compinit -u -D; ` +
		`skerry() { print ${:-got}: $@ ${:-end}. }; print ${:-ready}.'
		zpty -r shell text '*ready.*'; zpty -w shell "$LINE"$'\t'; zpty -r shell text '*end.*'; ` +
		`print -r -- "got:${text##*got:}"`,
}

func TestManPagesAndCompletions(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	run := func(t *testing.T, line string, argv ...string) string {
		t.Helper()
		return runTool(t, dir, append([]string{"env", "HOME=" + dir, "LINE=" + line, "timeout", "90"}, argv...)...)
	}
	run(t, "", lab.Binary(t), "manual", ".")
	t.Run("man", func(t *testing.T) {
		testneed.Programs(t, "groff")
		if warnings := run(t, "", "sh", "-c", "groff -man -Tutf8 -ww -z share/man/man1/*"); warnings != "" {
			t.Error(warnings)
		}
		for page, want := range map[string]string{
			"skerry":        "uninstall",
			"skerry-sbatch": "-t, --time=TIME",
			"skerry-serve":  "--listen=HOST:PORT",
		} {
			text := run(t, "", "groff", "-man", "-Tascii", "-P-cbou", "share/man/man1/"+page+".1")
			if !strings.Contains(text, want) {
				t.Errorf("%s lacks %q:\n%s", page, want, text)
			}
		}
	})
	for shell, script := range completers {
		t.Run(shell, func(t *testing.T) {
			testneed.Programs(t, shell)
			for line, want := range map[string]string{
				"skerry unin":           "uninstall",
				"skerry status --js":    "--json",
				"skerry sbatch --depen": "--dependency",
			} {
				if got := run(t, line, shell, "-c", script); !strings.Contains(got, want) {
					t.Errorf("%q is completed as %q, want %s", line, got, want)
				}
			}
		})
	}
}
