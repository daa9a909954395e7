package slurm

import (
	"errors"
	"strconv"
	"strings"

	"skerry/internal/textfile"
	"skerry/job"
)

// readExportFile returns the entries of --export-file, which names a file or an open descriptor.
func (c *call) readExportFile(name string) ([]string, error) {
	path, err := expandHome(name)
	if err != nil {
		return nil, err
	}
	if _, err := strconv.Atoi(path); err == nil {
		path = "/dev/fd/" + path
	}
	data, err := readFile(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	entries, skipped, err := splitExportFile(text)
	if len(skipped) > 0 { // Their text may be secret.
		c.warn("--export-file: entry %.60s is ignored, since it is not NAME=VALUE", job.Spans(skipped))
	}
	return entries, err
}

// splitExportFile cuts at each NUL. It also gives the numbers of the entries that set nothing.
func splitExportFile(text string) (entries []string, skipped []int, err error) {
	if !strings.Contains(text, "\x00") {
		text = strings.TrimRight(text, "\r\n")
		if strings.ContainsAny(text, "\r\n") {
			return nil, nil, errors.New(`it has lines, but entries must end in NUL; ` +
				`write it with env -0, or convert it with tr -s '\r\n' '\0'`)
		}
	}
	for i, entry := range strings.Split(text, "\x00") {
		entry = strings.TrimLeft(entry, " \t\r\n")
		name, _, assigns := strings.Cut(entry, "=")
		switch {
		case entry == "":
		case !assigns || name == "" || strings.ContainsAny(name, " \t\r\n"):
			skipped = append(skipped, i+1)
		default:
			entries = append(entries, entry)
		}
	}
	return entries, skipped, nil
}
