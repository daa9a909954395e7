package directive

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/cli/slurm/option"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
	"skerry/internal/textfile"
	"skerry/job"
)

// ErrHeterogeneous refuses a job of several parts, whether a script or a command line asks for one.
var ErrHeterogeneous = errors.New("heterogeneous jobs (hetjob, or : between options) are not supported; " +
	"submit one job for each part, or use srun --multi-prog")

// Directives is what the directives of one script say.
type Directives struct {
	// Sbatch has the settings of the #SBATCH lines.
	Sbatch []option.Setting
	// Translated has the settings of the #PBS and #BSUB lines. As in Slurm, they win over the others.
	Translated []option.Setting
	// Unread names each line, or part of one, that looks like a directive and has no effect.
	Unread []string
}

// Read reads a script's directives. The table is sbatch's, and nothing is applied to it.
func Read(script string, table option.Table, ignorePBS bool) (Directives, error) {
	r := reader{table: table, ignorePBS: ignorePBS}
	if err := r.readScript(script); err != nil {
		return Directives{}, err
	}
	if !ignorePBS && slices.ContainsFunc(r.Sbatch, option.Named("--ignore-pbs")) {
		return Read(script, table, true) // The option also covers the lines above it.
	}
	if r.errTranslated != nil {
		return Directives{}, fmt.Errorf("%w (--ignore-pbs skips #PBS and #BSUB lines)", r.errTranslated)
	}
	err := r.finishPBS()
	return r.Directives, err
}

// reader goes through a script's lines in order.
type reader struct {
	Directives
	table     option.Table
	ignorePBS bool
	pbs       pbsTranslator

	lineNumber       int
	firstCommandLine int  // It is zero until the first command has been seen.
	afterBackslash   bool // The line before was a directive that ends in a backslash.
	unreadCount      int  // It includes the lines that did not fit into Unread.
	// errTranslated is the first fault in a #PBS or #BSUB line. It waits, since a later --ignore-pbs may excuse it.
	errTranslated error
}

func (r *reader) readScript(script string) error {
	if err := RefuseBurstBuffers(script); err != nil {
		return err
	}
	for number, line := range userfile.NumberedLines(script) {
		r.lineNumber = number
		if err := r.readLine(line); err != nil {
			return fmt.Errorf("line %d of the script: %w", number, err)
		}
	}
	if r.unreadCount > job.MaxUnread {
		listed := job.MaxUnread - 1
		r.Unread[listed] = fmt.Sprintf("%d more directives are ignored", r.unreadCount-listed)
	}
	return nil
}

// noteUnread adds to Unread. The text follows "line N" directly, so it starts with a space or a colon.
func (r *reader) noteUnread(format string, args ...any) {
	r.unreadCount++
	if r.unreadCount > job.MaxUnread {
		return
	}
	text := job.Printable(fmt.Sprintf("line %d", r.lineNumber) + fmt.Sprintf(format, args...))
	text = text[:min(len(text), job.MaxUnreadBytes)]
	r.Unread = append(r.Unread, strings.ToValidUTF8(text, ""))
}

func (r *reader) readLine(line string) error {
	afterBackslash := r.afterBackslash
	r.afterBackslash = false
	visible := strings.TrimSpace(textfile.Visible(line))
	prefix, options := cutPrefix(visible)
	if visible == "" || r.ignores(prefix) {
		return nil
	}
	if prefix == "" {
		if r.firstCommandLine == 0 {
			r.readOtherLine(visible, afterBackslash)
		}
		return nil
	}
	switch {
	case r.firstCommandLine > 0:
		r.noteUnread(" is ignored: %s lines must come before the first command, on line %d", prefix, r.firstCommandLine)
	case line[0] != '#':
		first, _ := utf8.DecodeRuneInString(line)
		r.noteUnread(" is ignored: %s must be at the very start of its line, and %+q comes before it", prefix, first)
	case prefix == sbatchPrefix:
		settings, err := r.readOptions(options, untranslated)
		r.Sbatch = append(r.Sbatch, settings...)
		return err
	case r.errTranslated == nil:
		r.readTranslatedLine(prefix, options)
	}
	return nil
}

// ignores reports whether --ignore-pbs covers the lines with this prefix.
func (r *reader) ignores(prefix string) bool {
	return r.ignorePBS && (prefix == pbsPrefix || prefix == bsubPrefix)
}

// readOtherLine looks at a comment or the first command, either of which may be a directive that went wrong.
func (r *reader) readOtherLine(line string, afterBackslash bool) {
	intended := intendedPrefix(line)
	switch {
	case intended != "" && !r.ignores(intended):
		r.noteUnread(` is ignored: %.40q is no directive; start it with "%s -", or with ## to switch it off`,
			line, intended)
	case afterBackslash && startsWithOption(strings.TrimLeft(line, "# \t")):
		r.noteUnread(" is ignored: a backslash does not continue a directive; give each line its own marker")
	}
	if line[0] != '#' {
		r.firstCommandLine = r.lineNumber
	}
}

// translator turns the words of one directive into arguments for sbatch.
type translator func(words []string) ([]string, error)

func untranslated(words []string) ([]string, error) { return words, nil }

func (r *reader) readTranslatedLine(prefix, options string) {
	translate := r.pbs.translate
	if prefix == bsubPrefix {
		translate = translateBSUB
	}
	settings, err := r.readOptions(options, translate)
	if err != nil {
		r.errTranslated = fmt.Errorf("line %d of the script: %w", r.lineNumber, err)
	}
	r.Translated = append(r.Translated, settings...)
	for _, warning := range r.pbs.warnings {
		r.noteUnread(": %s", warning)
	}
	r.pbs.warnings = nil
}

// readOptions parses what follows a directive's prefix.
func (r *reader) readOptions(text string, translate translator) ([]option.Setting, error) {
	text, r.afterBackslash = strings.CutSuffix(text, ` \`) // No shell continues a comment, but people try.
	words, comment, err := parse.DirectiveWords(text)
	if err != nil {
		return nil, err
	}
	r.checkComment(strings.TrimSuffix(text, comment), comment)
	if err := r.checkTypesetDashes(words, translate); err != nil {
		return nil, err
	}
	settings, operands, err := r.parseWords(words, translate)
	if err != nil {
		return nil, err
	}
	if len(operands) > 0 {
		return nil, notAnOptionError(operands)
	}
	if slices.ContainsFunc(settings, option.Named("--wrap")) {
		r.noteUnread(": --wrap is ignored in a script; write the command on a line of its own")
	}
	for i := range settings {
		settings[i].Source = fmt.Sprintf("line %d of the script: %s", r.lineNumber, settings[i].Source)
	}
	return settings, nil
}

func (r *reader) parseWords(words []string, translate translator) ([]option.Setting, []string, error) {
	args, err := translate(words)
	if err != nil {
		return nil, nil, err
	}
	return r.table.Parse(args)
}

// checkComment notes a comment that was probably not meant as one. As in Slurm, it stays a comment.
func (r *reader) checkComment(before, comment string) {
	characterBefore, _ := utf8.DecodeLastRuneInString(before)
	prefix, _ := cutPrefix(comment)
	switch {
	case prefix != "":
		r.noteUnread(": %.60q is ignored; give each %s a line of its own", comment, prefix)
	case comment != "" && !unicode.IsSpace(characterBefore):
		r.noteUnread(": %.60q is ignored, since # starts a remark even inside a word; put the value in quotes", comment)
	}
}

// checkTypesetDashes refuses a word that starts with a typeset dash where an option should stand.
// A value may start with one.
func (r *reader) checkTypesetDashes(words []string, translate translator) error {
	for i, word := range words {
		if !parse.StartsWithAny(strings.TrimPrefix(word, "-"), parse.TypesetDashes) {
			continue
		}
		// If the word is a value, those before it end in an option that lacks one, and so fail to parse.
		if _, _, err := r.parseWords(words[:i], translate); err == nil {
			return notAnOptionError([]string{word})
		}
	}
	return nil
}

// notAnOptionError explains words in a directive that are neither options nor their values.
func notAnOptionError(words []string) error {
	if slices.Contains(words, "hetjob") || slices.Contains(words, "packjob") {
		return ErrHeterogeneous
	}
	advice := "quote a value that holds spaces, and put none around ="
	if strings.ContainsAny(strings.Join(words, ""), parse.TypesetDashes+parse.TypesetQuotes) {
		advice = `the line has a typeset dash or quote, as from a web page, so retype it with - and "`
	}
	return fmt.Errorf("Invalid directive: %+.40q is not an option; %s", words[0], advice)
}

// finishPBS adds the settings that depend on all of a script's #PBS lines together.
func (r *reader) finishPBS() error {
	args := r.pbs.accumulatedArgs()
	// PBS's -j sends both streams to the output's file or, as "eo", to the errors' file.
	if join := r.pbs.joinStreams; join != "" && join != "n" {
		isErrorFile := option.Named("--error")
		for _, setting := range r.Translated {
			if join == "eo" && isErrorFile(setting) {
				args = append(args, "--output="+setting.Text)
			}
		}
		r.Translated = slices.DeleteFunc(r.Translated, isErrorFile)
	}
	return r.addTranslated(args)
}

func (r *reader) addTranslated(args []string) error {
	settings, _, err := r.table.Parse(args)
	r.Translated = append(r.Translated, settings...)
	return err
}
