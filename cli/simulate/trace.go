package simulate

// This file reads a job log in the Standard Workload Format. A line that starts with a semicolon belongs to the
// header. Every other line is a job, with 18 numbers of which -1 means unknown.

import (
	"bufio"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"skerry/internal/textfile"
)

// These bound the memory and the arithmetic of a replay. They are well above any log of the Parallel Workloads Archive.
const (
	maxProcessors = 1 << 18
	maxJobs       = 5_000_000
	maxFieldValue = 1 << 31
	maxLineLength = 64 << 10
	// maxTextSize counts the text once it is uncompressed, since a small file can hold any number of blank lines.
	maxTextSize = 1 << 30
)

const fieldsPerJob = 18

// These are the indexes, from 0, of the fields that a replay uses.
const (
	fieldNumber              = 0
	fieldSubmitTime          = 1
	fieldRunTime             = 3
	fieldAllocatedProcessors = 4
	fieldRequestedProcessors = 7
	fieldTimeLimit           = 8
	fieldUser                = 11
)

// trace is a job log that is ready to be replayed.
type trace struct {
	// processors is the size of the machine.
	processors int
	// jobs is sorted by the time of submission.
	jobs []traceJob
	// dropped counts the jobs that were left out because they cannot be replayed.
	dropped int
}

// traceJob is one job of a trace. Its times are in seconds.
type traceJob struct {
	number     int64
	submitTime int64
	// runTime is cut to timeLimit, at which the job would be killed.
	runTime   int64
	timeLimit int64
	// processors is how many the job asked for or, if the log does not say, how many it got.
	processors          int
	allocatedProcessors int
	user                uint32
}

// loadTrace reads a log from a file, which is compressed if its name ends in .gz.
func loadTrace(path string) (*trace, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	var r io.Reader = file
	if strings.HasSuffix(path, ".gz") {
		r, err = gzip.NewReader(file)
		if err != nil {
			return nil, fmt.Errorf("%s: %w; if it is not compressed, drop .gz from its name", path, err)
		}
	}
	t, err := readTrace(r)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return t, nil
}

// readTrace reads a log, and keeps the jobs that can be replayed. It is an error if there are none.
func readTrace(r io.Reader) (*trace, error) {
	t := &trace{}
	if err := t.readLines(r); err != nil {
		return nil, err
	}
	if t.processors < 1 || t.processors > maxProcessors {
		const format = `the header must give the machine's size, from 1 to %d; add a line like "; MaxProcs: 128"`
		return nil, fmt.Errorf(format, maxProcessors)
	}
	total := len(t.jobs)
	t.jobs = slices.DeleteFunc(t.jobs, func(j traceJob) bool { return !t.canReplay(j) })
	t.dropped = total - len(t.jobs)
	if len(t.jobs) == 0 {
		const format = "none of its %d jobs has a submit time, a run time, a time limit and a size " +
			"that fits the machine"
		return nil, fmt.Errorf(format, total)
	}
	slices.SortStableFunc(t.jobs, func(a, b traceJob) int { return cmp.Compare(a.submitTime, b.submitTime) })
	return t, nil
}

// readLines fills in the machine's size and every job of the log.
func (t *trace) readLines(r io.Reader) error {
	lines := bufio.NewScanner(textfile.NewReader(r))
	lines.Buffer(nil, maxLineLength)
	size := 0
	lineNumber := 1
	for ; lines.Scan(); lineNumber++ {
		size += len(lines.Bytes()) + len("\n")
		if size > maxTextSize {
			return fmt.Errorf("its text is over the limit of %d GiB; replay it in parts", maxTextSize>>30)
		}
		line := strings.TrimSpace(lines.Text())
		if line == "" {
			continue
		}
		if header, isHeader := strings.CutPrefix(line, ";"); isHeader {
			t.readHeader(header)
			continue
		}
		j, err := parseJob(line)
		if err != nil {
			return fmt.Errorf("line %d: %w; give a log in the Standard Workload Format, "+
				"with .gz at the end of its name if it is compressed", lineNumber, err)
		}
		t.jobs = append(t.jobs, j)
		if len(t.jobs) > maxJobs {
			return fmt.Errorf("it has more than %d jobs; replay it in parts", maxJobs)
		}
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		const format = "line %d is over the limit of %d KiB; give a log in the Standard Workload Format"
		return fmt.Errorf(format, lineNumber, maxLineLength>>10)
	}
	return lines.Err()
}

// readHeader takes the machine's size from a line of the header, and ignores any other line.
func (t *trace) readHeader(line string) {
	value, found := strings.CutPrefix(strings.TrimSpace(line), "MaxProcs:")
	if found {
		t.processors, _ = strconv.Atoi(strings.TrimSpace(value)) // A bad value fails the check in readTrace.
	}
}

// canReplay reports whether the log says enough about a job, and the job fits the machine.
// A job with no time limit fails too, since its run time was cut to that limit.
func (t *trace) canReplay(j traceJob) bool {
	isComplete := j.submitTime >= 0 && j.processors > 0 && j.runTime > 0
	return isComplete && max(j.processors, j.allocatedProcessors) <= t.processors
}

func parseJob(line string) (traceJob, error) {
	fields := fieldParser{fields: strings.Fields(line)}
	if count := len(fields.fields); count != fieldsPerJob {
		return traceJob{}, fmt.Errorf("a job has %d fields, not %d", fieldsPerJob, count)
	}
	j := traceJob{
		number:              fields.number(fieldNumber),
		submitTime:          fields.number(fieldSubmitTime),
		timeLimit:           fields.number(fieldTimeLimit),
		processors:          int(fields.number(fieldRequestedProcessors)),
		allocatedProcessors: int(fields.number(fieldAllocatedProcessors)),
		user:                uint32(fields.number(fieldUser)),
		runTime:             fields.number(fieldRunTime),
	}
	j.runTime = min(j.runTime, j.timeLimit)
	if j.processors <= 0 {
		j.processors = j.allocatedProcessors
	}
	return j, fields.err
}

// fieldParser parses the fields of one line. It keeps the last error, so that its caller checks only once.
type fieldParser struct {
	fields []string
	err    error
}

// number returns the whole part of a field, since some logs have fractions.
func (p *fieldParser) number(index int) int64 {
	text := p.fields[index]
	value, err := strconv.ParseFloat(text, 64)
	if err != nil || math.IsNaN(value) || math.Abs(value) > maxFieldValue {
		p.err = fmt.Errorf("field %d, %.20q, is not a number of at most %d", index+1, text, int64(maxFieldValue))
		return 0
	}
	return int64(value)
}
