package contract

import "strings"

// maxLine bounds a text that every heartbeat or a job's stored cause may have to carry.
const maxLine = 1000

// OneLine makes any text fit for a Problem, the detail of a cause or a reason to drain: one line of bounded length.
func OneLine(text string) string {
	text = strings.ReplaceAll(strings.TrimSpace(text), "\n", "; ")
	text = strings.Join(strings.Fields(text), " ")
	if len(text) > maxLine {
		return strings.ToValidUTF8(text[:maxLine], "") + "..."
	}
	return text
}
