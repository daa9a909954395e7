package job

import "strings"

// CommandLine is a command's words joined by NUL, so that it is known where each ends.
type CommandLine string

// JoinCommand makes a CommandLine.
func JoinCommand(words ...string) CommandLine { return CommandLine(strings.Join(words, "\x00")) }

// Plain has spaces between the words and no quotes, as Slurm prints it.
func (c CommandLine) Plain() string { return strings.ReplaceAll(string(c), "\x00", " ") }

// Quoted is one line that can be pasted into a shell. The program's name is left as it is.
func (c CommandLine) Quoted() string {
	words := strings.Split(string(c), "\x00")
	for i, word := range words[1:] {
		words[i+1] = quoteWord(word)
	}
	return strings.Join(words, " ")
}

func quoteWord(word string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
	switch {
	case word != "" && strings.Trim(word, harmless) == "":
		return word
	case Printable(word) == word:
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return "$'" + Printable(strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(word)) + "'"
}
