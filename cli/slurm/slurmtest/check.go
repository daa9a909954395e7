package slurmtest

import (
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"skerry/cli/slurm/userfile"
	"skerry/job"
)

// Equal fails the test unless two values are deeply equal.
func Equal[V any](t testing.TB, what string, got, want V) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

// Contains fails the test unless want is a part of got.
func Contains(t testing.TB, what, got, want string) {
	t.Helper()
	if !strings.Contains(got, want) {
		t.Errorf("%s: %q is not in %q", what, want, got)
	}
}

// WriteFile writes a file, or fails the test.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// Refs parses references such as "7,8_2", or fails the test.
func Refs(t testing.TB, text string) []job.Ref {
	t.Helper()
	refs, err := job.ParseRefs(text)
	if err != nil {
		t.Fatal(err)
	}
	return refs
}

// CheckFile fails the test unless a file holds exactly the text got. With update, it rewrites the file instead.
func CheckFile(t testing.TB, path, got string, update bool) {
	t.Helper()
	if update {
		WriteFile(t, path, got)
		return
	}
	want, err := userfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	wantLines := strings.Split(want+"\n", "\n")
	gotLines := strings.Split(got+"\n", "\n")
	for i := range min(len(wantLines), len(gotLines)) {
		if wantLines[i] != gotLines[i] {
			t.Fatalf("%s, line %d:\n got %q\nwant %q\nif that is right, run the test with -update",
				path, i+1, gotLines[i], wantLines[i])
		}
	}
	if want != got {
		t.Fatalf("%s has %d lines, want %d", path, len(wantLines), len(gotLines))
	}
}

// CheckTranscript checks a file of commands, each after "$ " and followed by what it prints for the sample cluster.
// Spaces at the ends of lines are left out, and a failure is shown as "[exit 1]". With update, it rewrites the file.
func (d *Daemon) CheckTranscript(t testing.TB, path string, update bool) {
	t.Helper()
	old, err := userfile.Read(path)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, line := range userfile.NumberedLines(old) {
		commandLine, isCommand := strings.CutPrefix(line, "$ ")
		if !isCommand {
			continue
		}
		result := d.Run(t, commandLine, "")
		for _, printed := range userfile.NumberedLines(line + "\n" + result.Stdout + result.Stderr) {
			fmt.Fprintln(&got, strings.TrimRight(printed, " "))
		}
		if result.Status != 0 {
			fmt.Fprintf(&got, "[exit %d]\n", result.Status)
		}
	}
	CheckFile(t, path, got.String(), update)
}

// CheckColumnCount fails the test unless a command printed a header and some rows, each with this many values.
// Every value must end in "|" or in the unit separator.
func CheckColumnCount(t testing.TB, line string, result Result, columns int) {
	t.Helper()
	output := strings.ReplaceAll(result.Stdout, "\x1f", "|")
	rows := strings.Split(strings.TrimSuffix(output, "\n"), "\n")
	if result.Status != 0 || result.Stderr != "" || len(rows) < 2 {
		t.Errorf("%.30s: status %d, %d lines: %s", line, result.Status, len(rows), result.Stderr)
	}
	for _, row := range rows {
		if strings.Count(row, "|") != columns || !strings.HasSuffix(row, "|") {
			t.Errorf("%.30s: want %d columns in %q", line, columns, row)
		}
	}
}
