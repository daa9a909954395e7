package cli

import (
	"strings"
	"testing"
)

func TestAMistypedCommandGetsTheNearestName(t *testing.T) {
	for line, want := range map[string]string{
		"stauts":                   "no command \"stauts\"; did you mean `skerry status`?",
		"stauts --json":            "`skerry status`",
		"help sbtch":               "`skerry sbatch`",
		"inst":                     "`skerry install`",
		"WHY 3":                    "`skerry why`",
		"x":                        "`skerry help` lists them",
		"manuel":                   "`skerry help` lists them",
		strings.Repeat("s", 1<<20): "`skerry help` lists them",
		"usage ann":                "only options, not \"ann\"",
		"serve --log-level loud":   "debug, info, warn or error, not \"loud\"",
		"status --jsno":            "`skerry status --help` lists the options",
	} {
		err := runOwnCommand(strings.Fields(line))
		if err == nil || !strings.Contains(err.Error(), want) || len(err.Error()) > 120 {
			t.Errorf("skerry %.20s: got %.200v, want %s", line, err, want)
		}
	}
}
