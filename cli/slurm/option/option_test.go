package option

import (
	"fmt"
	"strings"
	"testing"
)

type record struct{ uses []string }

func sample() Table[record] {
	var table Table[record]
	for _, spec := range []string{"-a --all $ALL", "-h --hold", "-n --ntasks=N $N", "--ntasks-per-node=N --ntasks_per_node", "-I --immediate[=S] $NOW", "-t=UNIT"} {
		table = append(table, New(spec, "", func(r *record, value string) error {
			r.uses = append(r.uses, strings.Fields(spec)[0]+":"+value)
			return nil
		}))
	}
	return append(table, Ignore[record]("--idle=X", ""), Refuse[record]("--boot", "no nodes boot"))
}

func describe(settings []Setting[record], operands []string, err error) string {
	var r record
	if err == nil {
		err = Apply(&r, settings)
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(r.uses, operands)
}

func TestParseFollowsGetoptLong(t *testing.T) {
	for line, want := range map[string]string{
		"-ahn4":                  "[-a: -h: -n:4] []",
		"-an -h":                 "[-a: -n:-h] []",
		"x --ntasks 2 - --ho":    "[-n:2 -h:] [x -]",
		"--ntasks= --ntasks-p=3": "[-n: --ntasks-per-node=N:3] []",
		"-I 5 -I5 --imm=6":       "[-I: -I:5 -I:6] [5]",
		"--idle y -- -a":         "[] [-a]",
		"--ntask=1":              "option '--ntask' is ambiguous: it could be --ntasks, --ntasks-per-node",
		"--all=1":                "--all takes no value",
		"-t":                     "-t needs a value, as in -t UNIT",
		"-aé":                    "invalid option -é; --help lists the options",
		"--hodl":                 "unrecognized option '--hodl'; did you mean --hold?",
		"--boot":                 "--boot: not supported: no nodes boot",
	} {
		if got := describe(sample().Parse(strings.Fields(line))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestParseLeadingLeavesTheProgramAlone(t *testing.T) {
	if got := describe(sample().ParseLeading(strings.Fields("-n 2 prog -n 3 -- --nonsense"))); got != "[-n:2] [prog -n 3 -- --nonsense]" {
		t.Error(got)
	}
}

func TestEnvironment(t *testing.T) {
	for value, want := range map[string]string{"": "[-a: -I:] []", "0": "[-n:0 -I:0] []", "2": "[-a:2 -n:2 -I:2] []"} {
		if got := describe(sample().Environment(func(string) (string, bool) { return value, true }), nil, nil); got != want {
			t.Errorf("with %q: got %s, want %s", value, got, want)
		}
	}
}

// Whatever was read means the same when it is written out in full.
func FuzzParse(f *testing.F) {
	f.Add("-ahn4 x --imm=3 -- -a")
	f.Fuzz(func(t *testing.T, line string) {
		settings, operands, err := sample().Parse(strings.Split(line, " "))
		if err != nil {
			return
		}
		var full []string
		for _, s := range settings {
			switch {
			case s.Optional:
				full = append(full, s.Name()+"="+s.Text)
			case s.Value != "":
				full = append(full, s.Name(), s.Text)
			default:
				full = append(full, s.Name())
			}
		}
		if got, want := describe(sample().Parse(append(append(full, "--"), operands...))), describe(settings, operands, nil); got != want {
			t.Errorf("%q: got %s, want %s", full, got, want)
		}
	})
}
