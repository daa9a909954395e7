package simulate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
)

// checkSchedulePath lets a schedule replace only an earlier schedule, and so never the log itself.
func checkSchedulePath(path string) error {
	info, err := os.Stat(path)
	switch {
	case path == "" || errors.Is(err, fs.ErrNotExist):
		return nil
	case err != nil:
		return err
	case !info.Mode().IsRegular() || info.Size() == 0:
		return nil
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var number, start int64
	if _, err := fmt.Fscanf(file, "%d,%d\n", &number, &start); err != nil {
		return fmt.Errorf("--schedule: %s exists and is not a schedule; name another file, or remove it", path)
	}
	return nil
}

func writeSchedule(path string, t *trace, starts []int64) error {
	var lines []byte
	for i, r := range t.jobs {
		lines = fmt.Appendf(lines, "%d,%d\n", r.number, starts[i])
	}
	return os.WriteFile(path, lines, 0o666)
}
