package manual

import (
	"fmt"
	"slices"
	"strings"

	"skerry/cli/slurm"
	"skerry/cli/slurm/option"
)

// addCompletions adds a script for each shell. A program has either options or commands.
func (s Set) addCompletions(program slurm.Manual, commands []slurm.Manual) {
	s[bashDir+"/"+program.Name] = bash(program, commands)
	s[zshDir+"/_"+program.Name] = zsh(program, commands)
	s[fishDir+"/"+program.Name+".fish"] = fish(program, commands)
}

// offered leaves out the options that would do nothing, or fail.
func offered(m slurm.Manual) []option.Description {
	return slices.DeleteFunc(slices.Clone(m.Options), func(o option.Description) bool { return o.Support != option.Supported })
}

// quote works in all three shells: it leaves no backslash inside quotes, where fish would read it.
func quote(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

func bash(program slurm.Manual, commands []slurm.Manual) string {
	options := func(m slurm.Manual) string {
		var names []string
		for _, o := range offered(m) {
			names = append(names, o.Name())
		}
		return "[[ $2 == -* ]] && words=" + quote(strings.Join(names, " "))
	}
	body := options(program)
	if commands != nil {
		var names []string
		var cases strings.Builder
		for _, m := range commands {
			names = append(names, m.Name)
			fmt.Fprintf(&cases, "\t*:%s) %s ;;\n", m.Name, options(m))
		}
		body = fmt.Sprintf("case $COMP_CWORD:${COMP_WORDS[1]} in\n\t1:*) words=%s ;;\n%s\tesac", quote(strings.Join(names, " ")), &cases)
	}
	return fmt.Sprintf(`# %s
_skerry_%s() {
	local words=
	%s
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -o bashdefault -F _skerry_%[2]s %[2]s
`, Mark, program.Name, body)
}

func zsh(program slurm.Manual, commands []slurm.Manual) string {
	head := fmt.Sprintf("#compdef %s\n# %s\n", program.Name, Mark)
	if commands == nil {
		return head + zshArguments(program) + "\n"
	}
	var list, cases strings.Builder
	for _, m := range commands {
		fmt.Fprintf(&list, "\t%s\n", quote(m.Name+":"+m.Summary))
		fmt.Fprintf(&cases, "%s) %s ;;\n", m.Name, zshArguments(m))
	}
	return fmt.Sprintf(`%slocal -a known=(
%s)
if ((CURRENT == 2)); then
	_describe command known
	return
fi
shift words
((CURRENT--))
case $words[1] in
%sesac
`, head, &list, &cases)
}

func zshArguments(m slurm.Manual) string {
	escape := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`).Replace
	words := []string{"_arguments"}
	for _, o := range offered(m) {
		attach := ""
		value := ""
		if o.Optional {
			attach, value = "=-", "::"+escape(o.Value)+":_files"
		} else if o.Value != "" {
			attach, value = "=", ":"+escape(o.Value)+":_files"
		}
		words = append(words, quote(o.Name()+attach+"["+escape(o.Help)+"]"+value))
	}
	return strings.Join(append(words, "'*:file:_files'"), " \\\n\t")
}

func fish(program slurm.Manual, commands []slurm.Manual) string {
	var script strings.Builder
	fmt.Fprintf(&script, "# %s\n", Mark)
	options := func(m slurm.Manual, condition string) {
		for _, o := range offered(m) {
			fmt.Fprintf(&script, "complete -c %s%s", program.Name, condition)
			if o.Short != "" {
				fmt.Fprint(&script, " -s ", quote(o.Short))
			}
			if len(o.Long) > 0 {
				fmt.Fprint(&script, " -l ", o.Long[0])
			}
			if o.Value != "" && !o.Optional {
				script.WriteString(" -r")
			}
			fmt.Fprintln(&script, " -d", quote(o.Help))
		}
	}
	options(program, "")
	for _, m := range commands {
		fmt.Fprintf(&script, "complete -c %s -n __fish_use_subcommand -f -a %s -d %s\n", program.Name, m.Name, quote(m.Summary))
		options(m, " -n '__fish_seen_subcommand_from "+m.Name+"'")
	}
	return script.String()
}
