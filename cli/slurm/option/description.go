package option

import "strings"

// Support is what skerry does with one of Slurm's options.
type Support string

// Every option is one of these.
const (
	Supported Support = "supported"
	NoEffect  Support = "no effect"
	Refused   Support = "refused"
)

// Description is what a manual or a completion script needs to know of an option.
type Description struct {
	Short    string   // Short is one letter, or empty.
	Long     []string // Long has the long spellings without their dashes, the usual one first.
	Value    string   // Value names what the option takes, such as "TIME". It is empty for a flag.
	Optional bool     // Optional means that the value may be left out, and so must be attached.
	Env      []string // Env has the variables that stand for the option. Later ones win.
	Help     string   // Help says what the option does or, if it is refused, why.
	Support  Support
}

// parseSpec reads a spec such as "-D --chdir=DIR --workdir $SLURM_WORKING_DIR" or "--nice[=N]".
func parseSpec(spec string) Description {
	var d Description
	for word := range strings.FieldsSeq(spec) {
		if spelling, value, takesValue := strings.Cut(word, "="); takesValue {
			word, d.Optional = strings.CutSuffix(spelling, "[")
			d.Value = value
			if d.Optional {
				d.Value = strings.TrimSuffix(value, "]")
			}
		}
		switch {
		case strings.HasPrefix(word, "$"):
			d.Env = append(d.Env, word[1:])
		case strings.HasPrefix(word, "--"):
			d.Long = append(d.Long, word[2:])
		default:
			d.Short = word[1:]
		}
	}
	return d
}

// Name is the usual spelling, with its dashes.
func (d *Description) Name() string {
	if len(d.Long) == 0 {
		return "-" + d.Short
	}
	return "--" + d.Long[0]
}

// Synopsis is the option as a manual heads it: "-t, --time=TIME".
func (d *Description) Synopsis() string {
	text := d.Name()
	switch {
	case d.isFlag():
	case len(d.Long) == 0:
		text += " " + d.Value
	case d.Optional:
		text += "[=" + d.Value + "]"
	default:
		text += "=" + d.Value
	}
	if d.Short != "" && len(d.Long) > 0 {
		return "-" + d.Short + ", " + text
	}
	return text
}

func (d *Description) isFlag() bool { return d.Value == "" }

func (d *Description) needsValue() bool { return !d.isFlag() && !d.Optional }
