package simulate

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"skerry/internal/textfile"
)

// Bounds on a log, well above any in the Parallel Workloads Archive.
const (
	maxProcessors = 1 << 18
	maxJobs       = 5_000_000
	maxSeconds    = 1 << 31
)

// The fields of the Standard Workload Format that a replay uses, counted from 0.
const (
	fieldNumber, fieldSubmit, fieldRun, fieldAllocated = 0, 1, 3, 4
	fieldRequested, fieldLimit, fieldUser              = 7, 8, 11
	fieldCount                                         = 18
)

// trace is a job log, filtered for replay. Times are in seconds.
type trace struct {
	processors int
	jobs       []record // In the order of submission.
	dropped    int
}

type record struct {
	number, submit, run, limit int64
	size, allocated            int
	user                       uint32
}

// loadTrace reads a log, which is compressed if its name ends in .gz.
func loadTrace(path string) (*trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var in io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		in, err = gzip.NewReader(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; if it is not compressed, drop .gz from its name", path, err)
		}
	}
	t, err := readTrace(in)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

func readTrace(in io.Reader) (*trace, error) {
	t := &trace{}
	lines := bufio.NewScanner(textfile.NewReader(in))
	for n := 1; lines.Scan(); n++ {
		line := strings.TrimSpace(lines.Text())
		if header, isHeader := strings.CutPrefix(line, ";"); isHeader {
			if value, found := strings.CutPrefix(strings.TrimSpace(header), "MaxProcs:"); found {
				t.processors, _ = strconv.Atoi(strings.TrimSpace(value)) // A bad one is refused below.
			}
		} else if line != "" {
			r, err := parseRecord(line)
			if err != nil {
				return nil, fmt.Errorf("line %d: %w; give a log in the Standard Workload Format, with .gz at the end of its name if it is compressed", n, err)
			}
			t.jobs = append(t.jobs, r)
			if len(t.jobs) > maxJobs {
				return nil, fmt.Errorf("it has more than %d jobs; replay it in parts", maxJobs)
			}
		}
	}
	if err := lines.Err(); err != nil {
		return nil, err
	}
	if t.processors < 1 || t.processors > maxProcessors {
		return nil, fmt.Errorf("the header must give the machine's size, from 1 to %d; add a line like \"; MaxProcs: 128\"", maxProcessors)
	}
	all := len(t.jobs)
	t.jobs = slices.DeleteFunc(t.jobs, func(r record) bool {
		return r.submit < 0 || r.size <= 0 || r.run <= 0 || max(r.size, r.allocated) > t.processors
	})
	t.dropped = all - len(t.jobs)
	if len(t.jobs) == 0 {
		return nil, fmt.Errorf("none of its %d jobs has a submit time, a run time, a time limit and a size that fits the machine", all)
	}
	slices.SortStableFunc(t.jobs, func(a, b record) int { return cmp.Compare(a.submit, b.submit) })
	return t, nil
}

func parseRecord(line string) (record, error) {
	fields := strings.Fields(line)
	if len(fields) != fieldCount {
		return record{}, fmt.Errorf("a job has %d fields, not %d", fieldCount, len(fields))
	}
	var err error
	number := func(field int) int64 {
		n, bad := strconv.ParseFloat(fields[field], 64)
		if bad != nil || math.IsNaN(n) || math.Abs(n) > maxSeconds {
			err = fmt.Errorf("field %d, %.20q, is not a number of at most %d", field+1, fields[field], int64(maxSeconds))
			return 0
		}
		return int64(n)
	}
	r := record{
		number: number(fieldNumber), submit: number(fieldSubmit), limit: number(fieldLimit),
		size: int(number(fieldRequested)), allocated: int(number(fieldAllocated)), user: uint32(number(fieldUser)),
	}
	r.run = min(number(fieldRun), r.limit)
	if r.size <= 0 {
		r.size = r.allocated
	}
	return r, err
}
