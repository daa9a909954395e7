package manual

// This file writes completion scripts for bash, zsh and fish. A script is for one program, which has either options,
// as sbatch has, or subcommands with options of their own, as skerry has.

import (
	"fmt"
	"strings"

	"skerry/cli/slurm"
	"skerry/cli/slurm/option"
)

// addCompletions adds a program's script for each shell.
func (s Set) addCompletions(program slurm.Manual, subcommands []slurm.Manual) {
	s[bashDir+"/"+program.Name] = bashScript(program, subcommands)
	s[zshDir+"/_"+program.Name] = zshScript(program, subcommands)
	s[fishDir+"/"+program.Name+".fish"] = fishScript(program, subcommands)
}

// offeredOptions leaves out the options that would do nothing, or fail.
func offeredOptions(command slurm.Manual) []option.Description {
	return optionsWith(option.Supported, command)
}

// quote works in all three shells: it leaves no backslash inside quotes, where fish would read it as an escape.
func quote(text string) string {
	return "'" + strings.NewReplacer("'", `'\''`, `\`, `'\\'`).Replace(text) + "'"
}

// bashTemplate takes Mark, the program's name, and the code that sets $words to what may be typed.
const bashTemplate = `# %[1]s
_skerry_%[2]s() {
	local words=
	%[3]s
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$2")
}
complete -o default -o bashdefault -F _skerry_%[2]s %[2]s
`

func bashScript(program slurm.Manual, subcommands []slurm.Manual) string {
	if subcommands == nil {
		return fmt.Sprintf(bashTemplate, Mark, program.Name, bashOptions(program))
	}
	var names []string
	for _, command := range subcommands {
		names = append(names, command.Name)
	}
	// The first word is a subcommand, and the later ones are that subcommand's options.
	var code strings.Builder
	code.WriteString("case $COMP_CWORD:${COMP_WORDS[1]} in\n")
	fmt.Fprintf(&code, "\t1:*) words=%s ;;\n", quote(strings.Join(names, " ")))
	for _, command := range subcommands {
		fmt.Fprintf(&code, "\t*:%s) %s ;;\n", command.Name, bashOptions(command))
	}
	code.WriteString("\tesac")
	return fmt.Sprintf(bashTemplate, Mark, program.Name, code.String())
}

// bashOptions is the code that offers a command's options for a word that starts with a dash.
func bashOptions(command slurm.Manual) string {
	var names []string
	for _, opt := range offeredOptions(command) {
		names = append(names, opt.Name())
	}
	return "[[ $2 == -* ]] && words=" + quote(strings.Join(names, " "))
}

// zshSubcommandTemplate takes the subcommands with their summaries, and a branch of "case" for each.
const zshSubcommandTemplate = `local -a known=(
%s)
if ((CURRENT == 2)); then
	_describe command known
	return
fi
shift words
((CURRENT--))
case $words[1] in
%sesac
`

func zshScript(program slurm.Manual, subcommands []slurm.Manual) string {
	header := fmt.Sprintf("#compdef %s\n# %s\n", program.Name, Mark)
	if subcommands == nil {
		return header + zshArguments(program) + "\n"
	}
	var summaries, branches strings.Builder
	for _, command := range subcommands {
		fmt.Fprintf(&summaries, "\t%s\n", quote(command.Name+":"+command.Summary))
		fmt.Fprintf(&branches, "%s) %s ;;\n", command.Name, zshArguments(command))
	}
	return header + fmt.Sprintf(zshSubcommandTemplate, summaries.String(), branches.String())
}

// zshArguments is the call of zsh's function _arguments that completes a command's options, and otherwise files.
func zshArguments(command slurm.Manual) string {
	words := []string{"_arguments"}
	for _, opt := range offeredOptions(command) {
		words = append(words, quote(zshOption(opt)))
	}
	words = append(words, "'*:file:_files'")
	return strings.Join(words, " \\\n\t")
}

// zshOption describes an option to _arguments.
func zshOption(opt option.Description) string {
	escaper := strings.NewReplacer(`\`, `\\`, "[", `\[`, "]", `\]`, ":", `\:`)
	help := escaper.Replace(opt.Help)
	value := escaper.Replace(opt.Value)
	switch {
	case opt.Optional: // Its value may be left out, and so must be attached with "=".
		return fmt.Sprintf("%s=-[%s]::%s:_files", opt.Name(), help, value)
	case opt.Value != "":
		return fmt.Sprintf("%s=[%s]:%s:_files", opt.Name(), help, value)
	}
	return fmt.Sprintf("%s[%s]", opt.Name(), help)
}

func fishScript(program slurm.Manual, subcommands []slurm.Manual) string {
	var script strings.Builder
	fmt.Fprintf(&script, "# %s\n", Mark)
	complete := "complete -c " + program.Name
	for _, opt := range offeredOptions(program) {
		fmt.Fprintln(&script, complete, fishOption(opt))
	}
	for _, command := range subcommands {
		fmt.Fprintln(&script, complete, "-n __fish_use_subcommand -f -a", command.Name, "-d", quote(command.Summary))
		afterCommand := "-n '__fish_seen_subcommand_from " + command.Name + "'"
		for _, opt := range offeredOptions(command) {
			fmt.Fprintln(&script, complete, afterCommand, fishOption(opt))
		}
	}
	return script.String()
}

// fishOption describes an option to fish's command "complete".
func fishOption(opt option.Description) string {
	var words []string
	if opt.Short != "" {
		words = append(words, "-s", quote(opt.Short))
	}
	if len(opt.Long) > 0 {
		words = append(words, "-l", opt.Long[0])
	}
	if opt.Value != "" && !opt.Optional {
		words = append(words, "-r") // It requires a value.
	}
	words = append(words, "-d", quote(opt.Help))
	return strings.Join(words, " ")
}
