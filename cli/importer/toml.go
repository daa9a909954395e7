package importer

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"skerry/job"
)

// tomlWriter builds TOML line by line. An encoder would not do, since the comments differ from one file to the next.
type tomlWriter struct{ strings.Builder }

// comment writes a line of comment. The text may come from the input, so control characters in it are escaped.
func (w *tomlWriter) comment(text string) { fmt.Fprintf(w, "# %s\n", job.Printable(text)) }

// section writes a blank line and then a heading, such as "[islands]".
func (w *tomlWriter) section(heading string) { fmt.Fprintf(w, "\n%s\n", heading) }

// set writes a key with its value, unless the value is zero or empty. Leaving a key out gives skerry's default.
func (w *tomlWriter) set(key string, value any) {
	text := tomlValue(value)
	switch text {
	case `""`, `"0s"`, "0", "false", "[]":
		return
	}
	fmt.Fprintf(w, "%s = %s\n", key, text)
}

// table writes a section with keys that were written elsewhere. It writes nothing if there are none.
func (w *tomlWriter) table(heading, keys string) {
	if keys != "" {
		w.section(heading)
		w.WriteString(keys)
	}
}

// tomlValue formats a string, a duration, a list of strings, an integer or a boolean.
func tomlValue(value any) string {
	switch value := value.(type) {
	case string:
		return strconv.Quote(value)
	case time.Duration:
		return fmt.Sprintf(`"%ds"`, int(value.Seconds()))
	case []string:
		quoted := make([]string, len(value))
		for i, item := range value {
			quoted[i] = strconv.Quote(item)
		}
		return "[" + strings.Join(quoted, ", ") + "]"
	default:
		return fmt.Sprint(value)
	}
}
