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

// WithoutExportedValues cuts each --export and --container-env off at its first value, as in "--export=ALL,KEY=...".
// A command line goes to history, and values may be keys. Where one ends is not always plain, so the rest goes too.
// It also cuts the password out of --container-image.
func (c CommandLine) WithoutExportedValues() CommandLine {
	const shortestSpelling = "--exp" // Any longer prefix of the option's name stands for it too.
	if !strings.Contains(string(c), shortestSpelling) && !strings.Contains(string(c), "--container-") {
		return c
	}
	words := strings.Split(string(c), "\x00")
	for i, word := range words {
		name, value, isAttached := strings.Cut(word, "=")
		isExport := strings.HasPrefix(name, shortestSpelling) && strings.HasPrefix("--export", name)
		cut := cutValues
		if name == "--container-image" {
			cut = cutPassword
		} else if !isExport && name != "--container-env" {
			continue
		}
		if isAttached {
			words[i] = name + "=" + cut(value)
		} else if i+1 < len(words) {
			words[i+1] = cut(words[i+1])
		}
	}
	return JoinCommand(words...)
}

func cutValues(list string) string {
	if names, _, hasValue := strings.Cut(list, "="); hasValue {
		return names + "=..."
	}
	return list
}

func cutPassword(image string) string {
	reference, _ := ParseReference(image) // A path has no password.
	if reference.Password == "" {
		return image
	}
	return strings.Replace(image, ":"+reference.Password+"@", ":...@", 1)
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
