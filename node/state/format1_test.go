package state

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"io"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"skerry/internal/wire"
	"skerry/job"
)

// recording is a log that the simulation of release fd7fe43 wrote, with kills for memory and many aftercorr
// arrays added, and the snapshot that the same release made of the result. The files never change.
type recording struct {
	Log      [][]byte `json:"log"`
	Snapshot []byte   `json:"snapshot"`
}

func recordings(t testing.TB) map[string]recording {
	paths, err := filepath.Glob("testdata/format1/*.cbor.gz")
	if err != nil || len(paths) == 0 {
		t.Fatal("there are no recordings:", err)
	}
	all := map[string]recording{}
	for _, path := range paths {
		zipped, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		reader, err := gzip.NewReader(bytes.NewReader(zipped))
		if err != nil {
			t.Fatal(err)
		}
		data, err := io.ReadAll(reader)
		if err != nil {
			t.Fatal(err)
		}
		var r recording
		if err := wire.Unmarshal(data, &r); err != nil {
			t.Fatal(err)
		}
		all[filepath.Base(path)] = r
	}
	return all
}

func snapshotOf(t testing.TB, s *State) []byte {
	var snapshot bytes.Buffer
	if err := s.Snapshot()(&snapshot); err != nil {
		t.Fatal(err)
	}
	return snapshot.Bytes()
}

// recordsOf decodes a snapshot without the types of any release. Floats are rounded,
// since format 1's ledger differs between processors in its last bits.
func recordsOf(t testing.TB, snapshot []byte) (records []any) {
	var round func(v any) any
	round = func(v any) any {
		switch v := v.(type) {
		case float64:
			return math.Round(v * 1000)
		case []any:
			for i := range v {
				v[i] = round(v[i])
			}
		case map[any]any:
			for key := range v {
				v[key] = round(v[key])
			}
		}
		return v
	}
	for r := bytes.NewReader(snapshot); r.Len() > 0; {
		var record any
		if err := wire.Read(r, maxFrame, &record); err != nil {
			t.Fatal(err)
		}
		records = append(records, round(record))
	}
	return records
}

func requireSameRecords(t testing.TB, got, want []byte) {
	t.Helper()
	a := recordsOf(t, got)
	b := recordsOf(t, want)
	for i := range min(len(a), len(b)) {
		if !reflect.DeepEqual(a[i], b[i]) {
			t.Fatalf("record %d is\n%v, want\n%v", i, a[i], b[i])
		}
	}
	if len(a) != len(b) {
		t.Fatalf("there are %d records, want %d", len(a), len(b))
	}
}

func TestAReleasedLogReplaysToTheStateThatItGave(t *testing.T) {
	for name, r := range recordings(t) {
		t.Run(name, func(t *testing.T) {
			s := New()
			for _, data := range r.Log {
				e, err := Decode(data)
				if err != nil {
					t.Fatal(err)
				}
				s.Apply(e)
			}
			requireSameRecords(t, snapshotOf(t, s), r.Snapshot)
			restored, err := Restore(bytes.NewReader(r.Snapshot))
			if err != nil {
				t.Fatal(err)
			}
			requireSameRecords(t, snapshotOf(t, restored), r.Snapshot)
		})
	}
}

func TestAnUnknownEventIsAnError(t *testing.T) {
	for _, entry := range []map[string]any{
		{"format": 1, "teleported": 7},
		{"format": 2, "submitted": map[string]any{"job": map[string]any{"colour": "red"}}},
	} {
		if _, err := Decode(wire.Marshal(entry)); err == nil || !strings.Contains(err.Error(), "upgrade skerry") {
			t.Errorf("%v gave the error %v", entry, err)
		}
	}
}

func TestAnEntryIsAppliedByTheRulesOfItsFormat(t *testing.T) {
	for format, want := range map[int]string{1: "1 COMPLETED, 2 READY", 2: "1 OUT_OF_MEMORY, 2 CANCELLED"} {
		r := newRig(t)
		r.format = format
		r.submit()
		r.submit("after=afterok:1")
		r.startJob("1", "n1")
		workerKilled := job.StepResult{Cause: &job.Cause{Kind: job.ByMemory}}
		r.reportEvents("1", scriptEnded(workerKilled), runEnded("", ""))
		r.requireJobs(want)
	}
}

// namesInFormat1 is what fields.txt calls the types that have other names now.
var namesInFormat1 = map[string]string{
	"UserUsage":     "Account",
	"NodeAlloc":     "Share",
	"StepAlloc":     "StepShare",
	"NodeChange":    "NodeOrder",
	"NodeEvents":    "Report",
	"PastResult":    "Past",
	"storedArray":   "storedTally",
	"snapshotFrame": "record",
	"ProcessExit":   "Departure",
}

// untaggedFields lists the stored fields that claim to be of format 1, as "Type.name".
func untaggedFields(t *testing.T, of reflect.Type, inMap bool, found map[string]bool) {
	switch of.Kind() {
	case reflect.Pointer, reflect.Slice:
		untaggedFields(t, of.Elem(), inMap, found)
	case reflect.Map:
		untaggedFields(t, of.Elem(), true, found)
	case reflect.Struct:
		for field := range of.Fields() {
			stored, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			name := cmp.Or(namesInFormat1[of.Name()], of.Name()) + "." + stored
			tagged := field.Tag.Get("format") != ""
			if tagged && inMap && strings.HasSuffix(field.Tag.Get("format"), "optional") {
				t.Errorf("%s lies within a map, where it cannot be left out", name)
			}
			if !field.IsExported() || stored == "-" || tagged || stored != "" && found[name] {
				continue
			}
			if stored != "" {
				found[name] = true
			}
			untaggedFields(t, field.Type, inMap, found)
		}
	}
}

// A voter of the first release drops the fields that it does not know, so each new one needs a format tag.
func TestEveryNewStoredFieldNamesItsFormat(t *testing.T) {
	released, err := os.ReadFile("testdata/format1/fields.txt")
	if err != nil {
		t.Fatal(err)
	}
	known := append(strings.Fields(string(released)), "Entry.recovered")
	found := map[string]bool{}
	for _, stored := range []any{Entry{}, Header{}, snapshotFrame{}, Row{}} {
		untaggedFields(t, reflect.TypeOf(stored), false, found)
	}
	for name := range found {
		if !slices.Contains(known, name) {
			t.Errorf("%s is not of format 1; give it a format tag, as package wire describes", name)
		}
	}
	for _, name := range known {
		if !found[name] {
			t.Errorf("%s is in stored data, and is no longer read", name)
		}
	}
}
