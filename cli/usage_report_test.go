package cli

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/node/usage"
)

// sampleUsage is by account, and by any further dimensions.
func sampleUsage(further ...usage.Dimension) usageReport {
	since := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	lines := []usage.Line{
		{Key: usage.Key{Account: "=1+1", GPU: "a100", Month: "2026-01"}, Total: usage.Total{
			Runs: 3, CPUHours: 10, GPUHours: 1.5, GiBHours: 20,
			EndedCPUHours: 8, UsedCPUHours: 6, EndedGiBHours: 16, PeakGiBHours: 4,
		}},
		{Key: usage.Key{Month: "2026-01"}, Total: usage.Total{Runs: 1, CPUHours: 2, GiBHours: 4}},
	}
	period := usage.Period{Start: since, End: since.AddDate(0, 1, 0)}
	by := append([]usage.Dimension{usage.Account}, further...)
	return newUsageReport(period, by, lines, lines[0].Plus(lines[1].Total))
}

func TestUsageHasAColumnForEachDimension(t *testing.T) {
	summary := sampleUsage(usage.Month, usage.GPU)
	var got strings.Builder
	want := `Usage from 2026-01-01 00:00 to 2026-02-01 00:00

ACCOUNT  MONTH    GPU        JOBS   CPU-HOURS   GPU-HOURS   GIB-HOURS  CPU USED  MEMORY USED
=1+1     2026-01  a100          3       10.00        1.50       20.00       75%          25%
(none)   2026-01  (none)        1        2.00        0.00        4.00         -            -
total                           4       12.00        1.50       24.00       75%          25%
account,month,gpu,jobs,cpu_hours,gpu_hours,memory_gib_hours,cpu_efficiency,memory_efficiency
'=1+1,2026-01,a100,3,10.0000,1.5000,20.0000,0.7500,0.2500
,2026-01,,1,2.0000,0.0000,4.0000,,
`
	if err := errors.Join(summary.writeTable(&got), summary.writeCSV(&got)); err != nil || got.String() != want {
		t.Errorf("got %v and\n%s\nwant\n%s", err, &got, want)
	}
}

func TestUsageAsJSON(t *testing.T) {
	for want, summary := range map[string]usageReport{
		`"by":"account","rows":[{"name":"=1+1","jobs":3,`: sampleUsage(),
		`"by":"account,gpu","rows":[{"name":"=1+1,a100",`: sampleUsage(usage.GPU),
		`{"name":",","account":"","gpu":"","jobs":1,`:     sampleUsage(usage.GPU),
		`"total":{"name":"","jobs":4,`:                    sampleUsage(usage.GPU),
	} {
		if got, err := json.Marshal(summary); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("got %v and %s, want %s in it", err, got, want)
		}
	}
}

func TestByTakesEveryDimensionOnce(t *testing.T) {
	words := strings.Split(strings.Replace(dimensionWords, " and", ",", 1)+",User", ",")
	if by, err := usageDimensions(words); err != nil || !slices.Equal(by, usage.Dimensions()) {
		t.Errorf("got %v and %v", by, err)
	}
	for _, word := range []string{"qos", ""} {
		if _, err := usageDimensions([]string{"user", word}); err == nil {
			t.Errorf("%q is accepted", word)
		}
	}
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
