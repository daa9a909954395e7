package submit

import (
	"errors"
	"strconv"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/userfile"
	"skerry/internal/textfile"
	"skerry/job"
)

// readExportFile returns the variables of --export-file, which names a file or an open descriptor.
func readExportFile(inv *command.Invocation, name string) ([]string, error) {
	path, err := userfile.ExpandHome(name)
	if err != nil {
		return nil, err
	}
	if _, err := strconv.Atoi(path); err == nil {
		path = "/dev/fd/" + path
	}
	data, err := userfile.Read(path)
	if err != nil {
		return nil, err
	}
	text, err := textfile.Decode(data)
	if err != nil {
		return nil, err
	}
	variables, skipped, err := splitExportFile(text)
	if len(skipped) > 0 { // The warning gives only their numbers, since their text may be secret.
		inv.Warnf("--export-file: entry %.60s is ignored, since it is not NAME=VALUE", job.Spans(skipped))
	}
	return variables, err
}

// splitExportFile cuts at each NUL. It also gives the numbers, from 1, of the parts that are not NAME=VALUE.
func splitExportFile(text string) (variables []string, skipped []int, err error) {
	const whitespace = " \t\r\n"
	if !strings.Contains(text, "\x00") {
		// Such a file may hold one variable. With several lines, they would all become the value of the first.
		text = strings.TrimRight(text, "\r\n")
		if strings.ContainsAny(text, "\r\n") {
			return nil, nil, errors.New(`it has lines, but entries must end in NUL; ` +
				`write it with env -0, or convert it with tr -s '\r\n' '\0'`)
		}
	}
	for i, part := range strings.Split(text, "\x00") {
		part = strings.TrimLeft(part, whitespace)
		name, _, hasValue := strings.Cut(part, "=")
		switch {
		case part == "":
		case !hasValue || name == "" || strings.ContainsAny(name, whitespace):
			skipped = append(skipped, i+1)
		default:
			variables = append(variables, part)
		}
	}
	return variables, skipped, nil
}
