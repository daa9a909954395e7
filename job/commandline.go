package job

import "strings"

// CommandLine is a command's words joined by NUL. No word can hold that byte, so it is known where each one ends.
type CommandLine string

// JoinCommand makes a CommandLine of a program's name and its arguments.
func JoinCommand(words ...string) CommandLine { return CommandLine(strings.Join(words, "\x00")) }

// Plain returns the words with spaces between them and no quotes, as Slurm prints a command.
func (c CommandLine) Plain() string { return strings.ReplaceAll(string(c), "\x00", " ") }

// Quoted returns one line that can be pasted into a shell. The program's name is left as it is.
func (c CommandLine) Quoted() string {
	words := strings.Split(string(c), "\x00")
	for i := 1; i < len(words); i++ {
		words[i] = quoteWord(words[i])
	}
	return strings.Join(words, " ")
}

// quoteWord quotes a word for a shell in the lightest way that keeps it whole.
func quoteWord(word string) string {
	const harmless = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789%+,-./:=@_"
	if word != "" && strings.Trim(word, harmless) == "" {
		return word
	}
	if Printable(word) == word {
		return "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	// Only within $'...' does a shell read the escapes that Printable writes for control characters.
	escaped := strings.NewReplacer(`\`, `\\`, "'", `\'`).Replace(word)
	return "$'" + Printable(escaped) + "'"
}
