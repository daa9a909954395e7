package cli

// This file lays out the result of `skerry usage` as a table, as CSV and as JSON.

import (
	"cmp"
	"encoding/csv"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode"
	"unicode/utf8"

	"skerry/job"
	"skerry/node/usage"
)

// usageReport is what was used in a period. Its json names are a contract with users' programs.
type usageReport struct {
	Since time.Time   `json:"since"`
	Until time.Time   `json:"until"`
	By    string      `json:"by"`   // It is "user" or "account".
	Lines []usageLine `json:"rows"` // The line with the most CPU-hours comes first.
	Total usageLine   `json:"total"`
}

// usageLine is what one user or account used.
type usageLine struct {
	Name     string  `json:"name"`
	Jobs     int     `json:"jobs"` // A requeued job counts once for each run.
	CPUHours float64 `json:"cpu_hours"`
	GPUHours float64 `json:"gpu_hours"`
	GiBHours float64 `json:"memory_gib_hours"`
	// These are the fractions that the ended jobs used of their allocations. They are nil if no job has ended.
	CPUEfficiency    *float64 `json:"cpu_efficiency"`
	MemoryEfficiency *float64 `json:"memory_efficiency"`
	// These are absent where no job's GPUs were read. The peak is the most that any ended job had on one card.
	GPULoad       *float64  `json:"gpu_load,omitzero"`
	PeakGPUMemory job.Bytes `json:"peak_gpu_memory,omitzero"`
	GPUModels     []string  `json:"gpu_models,omitzero"`
}

func newUsageReport(since, until time.Time, by string, groups []usage.Group) usageReport {
	lines := []usageLine{} // JSON shows an empty list for it, where nil would be null.
	var all usage.Group
	for _, group := range groups {
		lines = append(lines, newUsageLine(group))
		all.Total = all.Plus(group.Total)
	}
	slices.SortStableFunc(lines, func(a, b usageLine) int { return cmp.Compare(b.CPUHours, a.CPUHours) })
	return usageReport{
		Since: since.Truncate(time.Second),
		Until: until.Truncate(time.Second),
		By:    by,
		Lines: lines,
		Total: newUsageLine(all),
	}
}

func newUsageLine(group usage.Group) usageLine {
	line := usageLine{
		Name:     group.Name,
		Jobs:     group.Runs,
		CPUHours: group.CPUHours,
		GPUHours: group.GPUHours,
		GiBHours: group.GiBHours,
	}
	if group.EndedCPUHours > 0 {
		line.CPUEfficiency = new(group.CPUEfficiency())
		line.MemoryEfficiency = new(group.MemoryEfficiency())
	}
	if group.WatchedGPUHours > 0 {
		line.GPULoad = new(group.GPULoad())
	}
	if group.GPUModels != "" {
		line.GPUModels = strings.Fields(group.GPUModels)
	}
	line.PeakGPUMemory = group.PeakGPUMemory
	return line
}

func (r usageReport) writeTable(w io.Writer) error {
	const timeLayout = "2006-01-02 15:04"
	const columnGap = 2
	fmt.Fprintf(w, "Usage from %s to %s\n\n", r.Since.Format(timeLayout), r.Until.Format(timeLayout))
	table := tabwriter.NewWriter(w, 0, 0, columnGap, ' ', 0)
	withGPUs := r.Total.GPULoad != nil
	fmt.Fprintf(table, "%s\t   JOBS\t CPU-HOURS\t GPU-HOURS\t GIB-HOURS\tCPU USED\tMEMORY USED", strings.ToUpper(r.By))
	if withGPUs {
		fmt.Fprint(table, "\tGPU LOAD\tGPU PEAK\tGPU MODELS")
	}
	fmt.Fprintln(table)
	for _, line := range r.Lines {
		line.writeTableLine(table, cmp.Or(job.Printable(line.Name), "(none)"), withGPUs)
	}
	r.Total.writeTableLine(table, "total", withGPUs)
	return table.Flush()
}

func (l usageLine) writeTableLine(table io.Writer, name string, withGPUs bool) {
	fmt.Fprintf(table, "%s\t%7d\t%10.2f\t%10.2f\t%10.2f\t%8s\t%11s",
		name, l.Jobs, l.CPUHours, l.GPUHours, l.GiBHours, percent(l.CPUEfficiency), percent(l.MemoryEfficiency))
	if withGPUs {
		models := cmp.Or(job.Printable(strings.Join(l.GPUModels, ",")), "-")
		fmt.Fprintf(table, "\t%8s\t%8s\t%s", percent(l.GPULoad), l.PeakGPUMemory, models)
	}
	fmt.Fprintln(table)
}

func percent(fraction *float64) string {
	if fraction == nil {
		return "-"
	}
	return fmt.Sprintf("%.0f%%", *fraction*100)
}

// writeCSV leaves out the total, so that a column can be summed.
func (r usageReport) writeCSV(w io.Writer) error {
	header := []string{
		r.By, "jobs", "cpu_hours", "gpu_hours", "memory_gib_hours", "cpu_efficiency", "memory_efficiency",
	}
	table := [][]string{header}
	for _, line := range r.Lines {
		table = append(table, []string{
			asCellText(job.Printable(line.Name)),
			strconv.Itoa(line.Jobs),
			asCellNumber(&line.CPUHours),
			asCellNumber(&line.GPUHours),
			asCellNumber(&line.GiBHours),
			asCellNumber(line.CPUEfficiency),
			asCellNumber(line.MemoryEfficiency),
		})
	}
	return csv.NewWriter(w).WriteAll(table)
}

func asCellNumber(number *float64) string {
	if number == nil {
		return ""
	}
	return fmt.Sprintf("%.4f", *number)
}

// asCellText keeps a spreadsheet from taking a name for a formula, a number or a date, by an apostrophe before it.
// Where the decimal mark is a comma, a semicolon starts a new cell, so each part between semicolons is treated so.
func asCellText(name string) string {
	parts := strings.Split(name, ";")
	for i, part := range parts {
		first, _ := utf8.DecodeRuneInString(part)
		if part != "" && !unicode.IsLetter(first) {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
