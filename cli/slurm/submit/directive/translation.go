package directive

import "skerry/cli/slurm/option"

// translation collects the arguments for sbatch that one #PBS or #BSUB line stands for.
// The options of the line's own system add to it as they are applied.
type translation struct {
	args []string
}

// run applies a line's words to a table whose options add to t, and returns what they added.
func (t *translation) run(table option.Table, words []string) ([]string, error) {
	settings, operands, err := table.Parse(words)
	if err != nil {
		return nil, err
	}
	if err := option.NoOperands(operands); err != nil {
		return nil, err
	}
	t.args = nil
	if err := option.Apply(settings); err != nil {
		return nil, err
	}
	return t.args, nil
}

// add adds one of sbatch's options, such as "--time", with a value.
func (t *translation) add(sbatchOption, value string) {
	t.args = append(t.args, sbatchOption+"="+value)
}

func (t *translation) addFlag(sbatchOption string) { t.args = append(t.args, sbatchOption) }

// renamed makes an option that stands for one of sbatch's, with the same value.
func (t *translation) renamed(spec, sbatchOption string) option.Option {
	return t.converted(spec, sbatchOption, func(value string) string { return value })
}

// converted makes an option that stands for one of sbatch's, whose value is written in another way.
func (t *translation) converted(spec, sbatchOption string, convert func(string) string) option.Option {
	return handled(spec, func(value string) { t.add(sbatchOption, convert(value)) })
}

// renamedFlag makes a flag that stands for one of sbatch's.
func (t *translation) renamedFlag(spec, sbatchOption string) option.Option {
	return handled(spec, func(string) { t.addFlag(sbatchOption) })
}

// handled makes an option that cannot fail. Like the others here, it has no help text.
func handled(spec string, handle func(value string)) option.Option {
	set := func(value string) error {
		handle(value)
		return nil
	}
	return option.Func(spec, set, "")
}
