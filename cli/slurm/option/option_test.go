package option

import (
	"fmt"
	"strings"
	"testing"
)

// recorder has a table whose options only note how they were used.
type recorder struct{ uses []string }

func (r *recorder) table() Table {
	specs := []string{
		"-a --all $ALL", "-h --hold", "-n --ntasks=N $N", "--ntasks-per-node=N --ntasks_per_node",
		"-I --immediate[=S] $NOW", "-t=UNIT",
	}
	var table Table
	for _, spec := range specs {
		note := func(value string) error {
			r.uses = append(r.uses, strings.Fields(spec)[0]+":"+value)
			return nil
		}
		table = append(table, Func(spec, note, ""))
	}
	return append(table, Ignore("--idle=X", ""), Refuse("--boot", "no nodes boot"))
}

// describe applies settings of the recorder's table, and lists the uses and the operands, or gives the error.
func (r *recorder) describe(settings []Setting, operands []string, err error) string {
	r.uses = nil
	if err == nil {
		err = Apply(settings)
	}
	if err != nil {
		return err.Error()
	}
	return fmt.Sprint(r.uses, operands)
}

func TestParseFollowsGetoptLong(t *testing.T) {
	var r recorder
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
		if got := r.describe(r.table().Parse(strings.Fields(line))); got != want {
			t.Errorf("%s:\n got %s\nwant %s", line, got, want)
		}
	}
}

func TestParseLeadingLeavesTheProgramAlone(t *testing.T) {
	var r recorder
	got := r.describe(r.table().ParseLeading(strings.Fields("-n 2 prog -n 3 -- --nonsense")))
	if got != "[-n:2] [prog -n 3 -- --nonsense]" {
		t.Error(got)
	}
}

func TestEnvironment(t *testing.T) {
	var r recorder
	for value, want := range map[string]string{"": "[-a: -I:] []", "0": "[-n:0 -I:0] []", "2": "[-a:2 -n:2 -I:2] []"} {
		settings := r.table().Environment(func(string) (string, bool) { return value, true })
		if got := r.describe(settings, nil, nil); got != want {
			t.Errorf("with %q: got %s, want %s", value, got, want)
		}
	}
}

// Whatever was read means the same when it is written out in full.
func FuzzParse(f *testing.F) {
	f.Add("-ahn4 x --imm=3 -- -a")
	f.Fuzz(func(t *testing.T, line string) {
		var r recorder
		settings, operands, err := r.table().Parse(strings.Split(line, " "))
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
		got := r.describe(r.table().Parse(append(append(full, "--"), operands...)))
		if want := r.describe(settings, operands, nil); got != want {
			t.Errorf("%q: got %s, want %s", full, got, want)
		}
	})
}
