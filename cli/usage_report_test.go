package cli

import (
	"strings"
	"testing"
	"time"

	"skerry/node/usage"
)

func sampleUsage() usageReport {
	since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	return newUsageReport(since, since.AddDate(0, 1, 0), "account", []usage.Group{
		{Name: "", Total: usage.Total{Runs: 1, CPUHours: 2, GiBHours: 4}},
		{Name: "=1+1", Total: usage.Total{
			Runs: 3, CPUHours: 10, GPUHours: 1.5, GiBHours: 20,
			EndedCPUHours: 8, UsedCPUHours: 6, EndedGiBHours: 16, PeakGiBHours: 4,
		}},
	})
}

func TestUsageAsATable(t *testing.T) {
	var got strings.Builder
	want := `Usage from 2026-01-01 00:00 to 2026-02-01 00:00

ACCOUNT     JOBS   CPU-HOURS   GPU-HOURS   GIB-HOURS  CPU USED  MEMORY USED
=1+1           3       10.00        1.50       20.00       75%          25%
(none)         1        2.00        0.00        4.00         -            -
total          4       12.00        1.50       24.00       75%          25%
`
	if err := sampleUsage().writeTable(&got); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestUsageAsCSV(t *testing.T) {
	var got strings.Builder
	want := `account,jobs,cpu_hours,gpu_hours,memory_gib_hours,cpu_efficiency,memory_efficiency
'=1+1,3,10.0000,1.5000,20.0000,0.7500,0.2500
,1,2.0000,0.0000,4.0000,,
`
	if err := sampleUsage().writeCSV(&got); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestNamesStayTextInASpreadsheet(t *testing.T) {
	for name, want := range map[string]string{
		"physics": "physics", "Ökologie": "Ökologie",
		"=SUM(A1)": "'=SUM(A1)", "+1": "'+1", "-x": "'-x", "@x": "'@x", " =1": "' =1",
		"007": "'007", "1-2": "'1-2", "a;=1": "a;'=1",
	} {
		if got := asCellText(name); got != want {
			t.Errorf("%q becomes %q, want %q", name, got, want)
		}
	}
}
