package slurm

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"skerry/cli/slurm/option"
)

// isOwnOption reports whether Slurm itself lacks an option of srun, so that no case can be recorded for it.
// Those for containers come from a plugin.
func isOwnOption(name string) bool {
	return strings.Contains(name, "container") || slices.Contains([]string{"cpu-time", "gpu-mem", "span-islands"}, name)
}

func TestEachSupportedOptionIsInAConformanceCase(t *testing.T) {
	scripts, _ := filepath.Glob("../../integration/conformance/cases/*.sh") // The pattern is sound.
	for _, m := range Manuals() {
		if !slices.Contains([]string{"srun", "scancel", "sacct"}, m.Name) {
			continue
		}
		used := map[string]bool{}
		for _, script := range scripts {
			text, err := os.ReadFile(script)
			if err != nil {
				t.Fatal(err)
			}
			for _, spelling := range optionsGivenTo(m.Name, string(text)) {
				used[spelling] = true
			}
		}
		hasLong := func(long string) bool { return used["--"+long] }
		for _, o := range m.Options {
			isUsed := used["-"+o.Short] || slices.ContainsFunc(o.Long, hasLong)
			if o.Support == option.Supported && !isUsed && !isOwnOption(o.Long[0]) {
				t.Errorf("no conformance case gives %s to %s; record one", o.Name(), m.Name)
			}
		}
	}
}

// optionsGivenTo lists the options that a script gives to a command, either directly or through a function of one
// line that starts with it, and perhaps in a variable. They end at the first word that neither is an option nor
// follows one.
func optionsGivenTo(command, script string) (spellings []string) {
	script = regexp.MustCompile(`(?m)^#.*$`).ReplaceAllString(script, "")
	for _, variable := range regexp.MustCompile(`(?m)^(\w+)=(--\S+)$`).FindAllStringSubmatch(script, -1) {
		script = strings.ReplaceAll(script, " $"+variable[1]+" ", " "+variable[2]+" ")
	}
	names := []string{command}
	for _, wrapper := range regexp.MustCompile(`(?m)^(\w+)\(\) \{ `+command+` `).FindAllStringSubmatch(script, -1) {
		names = append(names, wrapper[1])
	}
	const (
		value     = `(?:"[^"\n]*"|\$\([^)\n]*\)|[^\s"|;&)])+`
		apart     = ` +(?:"[^"\n]*"|\$\([^)\n]*\)|[^\s"|;&)-])(?:` + value + `)?`
		oneOption = `(--[a-z_-]+|-[A-Za-z])(?:` + value + `|` + apart + `)?`
	)
	uses := regexp.MustCompile(`\b(?:` + strings.Join(names, "|") + `)((?: +` + oneOption + `)+)`)
	each := regexp.MustCompile(` +` + oneOption)
	for _, use := range uses.FindAllStringSubmatch(script, -1) {
		for _, given := range each.FindAllStringSubmatch(use[1], -1) {
			spellings = append(spellings, given[1])
		}
	}
	return spellings
}

func TestOnlyTheCommandsOwnOptionsCount(t *testing.T) {
	script := "# srun -a\ngo() { srun -b \"$@\" | wc -c; }\nt 'go -d 1 --e=\"x -f\" prog arg -g; sacct -h'\n"
	if got := strings.Join(optionsGivenTo("srun", script), " "); got != "-b -d --e" {
		t.Errorf("got %s", got)
	}
}
