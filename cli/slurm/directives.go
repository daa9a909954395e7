package slurm

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/cli/slurm/option"
	"skerry/internal/textfile"
	"skerry/job"
)

// A job's record keeps this much of what was not read. Further lines are only counted.
const (
	maxUnread     = 20
	maxUnreadText = 200
)

// directives is what the #SBATCH, #PBS and #BSUB lines of a script say.
type directives struct {
	sbatch, foreign []option.Setting[order]
	// unread names each line, or part of one, that looks like a directive and has no effect.
	unread []string
}

// directiveReader goes through a script's lines in order.
type directiveReader struct {
	directives
	table        option.Table[order]
	ignorePBS    bool
	pbs          pbsReader
	errForeign   error // The first fault in a #PBS or #BSUB line. A later --ignore-pbs may yet excuse it.
	number       int   // Of the present line.
	firstCommand int
	continued    bool // The line before was a directive that ends in a backslash.
	unreadCount  int
}

// readDirectives reads the directives before a script's first command.
func readDirectives(script string, table option.Table[order], ignorePBS bool) (directives, error) {
	r := directiveReader{table: table, ignorePBS: ignorePBS}
	for number, line := range numberedLines(script) {
		r.number = number
		if err := r.readLine(line); err != nil {
			return directives{}, fmt.Errorf("line %d of the script: %w", number, err)
		}
	}
	switch {
	case !ignorePBS && slices.ContainsFunc(r.sbatch, isOption("--ignore-pbs")):
		return readDirectives(script, table, true)
	case r.errForeign != nil:
		return directives{}, fmt.Errorf("%w (--ignore-pbs skips #PBS and #BSUB lines)", r.errForeign)
	}
	if r.unreadCount > maxUnread {
		r.unread[maxUnread-1] = fmt.Sprintf("%d more directives are ignored", r.unreadCount-maxUnread+1)
	}
	joined := r.joinStreams()
	gathered, _, err := table.Parse(append(r.pbs.gathered(), joined...))
	r.foreign = append(r.foreign, gathered...)
	return r.directives, err
}

func isOption(name string) func(option.Setting[order]) bool {
	return func(s option.Setting[order]) bool { return s.Name() == name }
}

// note adds to unread. The text follows the line's number.
func (r *directiveReader) note(format string, args ...any) {
	r.unreadCount++
	if r.unreadCount > maxUnread {
		return
	}
	text := job.Printable(fmt.Sprintf("line %d", r.number) + fmt.Sprintf(format, args...))
	r.unread = append(r.unread, strings.ToValidUTF8(text[:min(len(text), maxUnreadText)], ""))
}

func (r *directiveReader) readLine(line string) error {
	trimmed := strings.TrimSpace(textfile.Visible(line))
	marker, rest := cutMarker(trimmed)
	continues := r.continued
	r.continued = false
	switch {
	case trimmed == "" || r.skips(marker):
	case marker == "" && r.firstCommand == 0:
		r.readOther(trimmed, continues)
	case marker == "":
	case r.firstCommand > 0:
		r.note(" is ignored: %s lines must come before the first command, on line %d", marker, r.firstCommand)
	case line[0] != '#':
		first, _ := utf8.DecodeRuneInString(line)
		r.note(" is ignored: %s must be at the very start of its line, and %+q comes before it", marker, first)
	case marker == sbatchMarker:
		settings, err := r.readOptions(rest, nil)
		r.sbatch = append(r.sbatch, settings...)
		return err
	case r.errForeign == nil:
		r.readForeign(marker, rest)
	}
	return nil
}

func (r *directiveReader) skips(marker string) bool {
	return r.ignorePBS && (marker == pbsMarker || marker == bsubMarker)
}

// readOther looks at a remark or the first command, either of which may be a directive that went wrong.
func (r *directiveReader) readOther(line string, continues bool) {
	intended := intendedMarker(line)
	switch {
	case intended != "" && !r.skips(intended):
		r.note(" is ignored: %.40q is no directive; start it with \"%s -\", or with ## to switch it off", line, intended)
	case continues && startsWithOption(strings.TrimLeft(line, "# \t")):
		r.note(" is ignored: a backslash does not continue a directive; give each line its own marker")
	}
	if line[0] != '#' {
		r.firstCommand = r.number
	}
}

func (r *directiveReader) readForeign(marker, line string) {
	translate := r.pbs.translate
	if marker == bsubMarker {
		translate = translateBSUB
	}
	settings, err := r.readOptions(line, translate)
	if err != nil {
		r.errForeign = fmt.Errorf("line %d of the script: %w", r.number, err)
	}
	r.foreign = append(r.foreign, settings...)
	for _, what := range r.pbs.unread {
		r.note(": %s", what)
	}
	r.pbs.unread = nil
}

// translator turns the options of another system's line into sbatch's.
type translator func(words []string) ([]string, error)

func (r *directiveReader) readOptions(line string, translate translator) ([]option.Setting[order], error) {
	line, r.continued = strings.CutSuffix(line, ` \`) // No shell continues a remark, but people try.
	words, remark, err := scanWords(line, anywhere)
	if err != nil {
		return nil, err
	}
	r.checkRemark(strings.TrimSuffix(line, remark), remark)
	for i, word := range words {
		if !startsWithAny(strings.TrimPrefix(word, "-"), typesetDashes) {
			continue
		}
		// If the word is a value, those before it end in an option that lacks one.
		if _, _, err := r.parseWords(words[:i], translate); err == nil {
			return nil, strayError([]string{word})
		}
	}
	settings, stray, err := r.parseWords(words, translate)
	if err != nil {
		return nil, err
	}
	if len(stray) > 0 {
		return nil, strayError(stray)
	}
	if slices.ContainsFunc(settings, isOption("--wrap")) {
		r.note(": --wrap is ignored in a script; write the command on a line of its own")
	}
	for i := range settings {
		settings[i].Source = fmt.Sprintf("line %d of the script: %s", r.number, settings[i].Source)
	}
	return settings, nil
}

func (r *directiveReader) parseWords(words []string, translate translator) ([]option.Setting[order], []string, error) {
	if translate == nil {
		return r.table.Parse(words)
	}
	translated, err := translate(words)
	if err != nil {
		return nil, nil, err
	}
	return r.table.Parse(translated)
}

// checkRemark names a remark that was probably not meant as one. As in Slurm, it stays one.
func (r *directiveReader) checkRemark(before, remark string) {
	last, _ := utf8.DecodeLastRuneInString(before)
	marker, _ := cutMarker(remark)
	switch {
	case marker != "":
		r.note(": %.60q is ignored; give each %s a line of its own", remark, marker)
	case remark != "" && !unicode.IsSpace(last):
		r.note(": %.60q is ignored, since # starts a remark even inside a word; put the value in quotes", remark)
	}
}

func strayError(stray []string) error {
	advice := "quote a value that holds spaces, and put none around ="
	switch {
	case slices.Contains(stray, "hetjob") || slices.Contains(stray, "packjob"):
		return errHeterogeneous
	case strings.ContainsAny(strings.Join(stray, ""), typesetDashes+typesetQuotes):
		advice = `the line has a typeset dash or quote, as from a web page, so retype it with - and "`
	}
	return fmt.Errorf("Invalid directive: %+.40q is not an option; %s", stray[0], advice)
}

// joinStreams carries out PBS's -j, which sends both streams to the output's file or, as "eo", to the errors'.
// It drops --error, and returns the options to add.
func (r *directiveReader) joinStreams() (args []string) {
	if r.pbs.join == "" || r.pbs.join == "n" {
		return nil
	}
	for _, s := range r.foreign {
		if s.Name() == "--error" && r.pbs.join == "eo" {
			args = append(args, "--output="+s.Text)
		}
	}
	r.foreign = slices.DeleteFunc(r.foreign, isOption("--error"))
	return args
}
