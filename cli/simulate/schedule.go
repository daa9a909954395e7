package simulate

// This file writes the file of --schedule, which has a line for each job with its number and its start time.

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

const scheduleLine = "%d,%d\n"

// checkSchedulePath refuses a file that holds anything but an earlier schedule. So a slip on the command line cannot
// overwrite the trace itself.
func checkSchedulePath(path string) error {
	if path == "" {
		return nil
	}
	info, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	// Nothing is lost by writing to an empty file, a pipe or a device such as /dev/stdout.
	if !info.Mode().IsRegular() || info.Size() == 0 {
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var number, start int64
	if _, err := fmt.Fscanf(file, scheduleLine, &number, &start); err != nil {
		return fmt.Errorf("--schedule: %s exists and is not a schedule; name another file, or remove it", path)
	}
	return nil
}

func writeSchedule(path string, t *trace, starts []int64) error {
	var text []byte
	for i, j := range t.jobs {
		text = fmt.Appendf(text, scheduleLine, j.number, starts[i])
	}
	return os.WriteFile(path, text, 0o666)
}
