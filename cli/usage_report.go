package cli

// This file lays out the result of `skerry usage` as a table, as CSV and as JSON.

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"time"

	"skerry/job"
	"skerry/node/report"
	"skerry/node/usage"
)

// usageReport is what was used in a period. Its json names are a contract with users' programs.
type usageReport struct {
	Since time.Time   `json:"since"`
	Until time.Time   `json:"until"`
	By    string      `json:"by"` // It has the dimensions, with commas between them.
	Lines []usageLine `json:"rows"`
	Total usageLine   `json:"total"`
	// Budgets are of their own present periods, whatever that of the report.
	Budgets []report.Budget `json:"budgets,omitzero"`

	dimensions []usage.Dimension
	sums       []usage.Line
}

// usageLine is what the jobs used that have some names in common, such as those of one user.
type usageLine struct {
	// names has one for each of the report's dimensions, and Name has them with commas between them.
	names []string
	Name  string `json:"name"`
	// Each of the report's dimensions also has a field of its own, unless the report is by user or by account alone.
	User      *string `json:"user,omitzero"`
	Account   *string `json:"account,omitzero"`
	Group     *string `json:"group,omitzero"`
	Partition *string `json:"partition,omitzero"`
	GPU       *string `json:"gpu,omitzero"`
	Month     *string `json:"month,omitzero"`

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

func newUsageReport(period usage.Period, by []usage.Dimension, sums []usage.Line, all usage.Total) usageReport {
	r := usageReport{
		Since:      period.Start.Truncate(time.Second),
		Until:      period.End.Truncate(time.Second),
		Lines:      []usageLine{}, // JSON shows an empty list for it, where nil would be null.
		Total:      newUsageLine(all),
		dimensions: by,
		sums:       sums,
	}
	r.By = strings.Join(r.headings(), ",")
	hasOnlyName := r.By == string(usage.User) || r.By == string(usage.Account)
	for _, sum := range sums {
		line := newUsageLine(sum.Total)
		for _, dimension := range by {
			name := sum.Key.Name(dimension)
			line.names = append(line.names, name)
			if !hasOnlyName {
				*line.fieldFor(dimension) = &name
			}
		}
		line.Name = strings.Join(line.names, ",")
		r.Lines = append(r.Lines, line)
	}
	return r
}

// headings names the columns of the report's dimensions.
func (r usageReport) headings() []string {
	var headings []string
	for _, dimension := range r.dimensions {
		headings = append(headings, string(dimension))
	}
	return headings
}

func (l *usageLine) fieldFor(dimension usage.Dimension) **string {
	switch dimension {
	case usage.User:
		return &l.User
	case usage.Account:
		return &l.Account
	case usage.Group:
		return &l.Group
	case usage.Partition:
		return &l.Partition
	case usage.GPU:
		return &l.GPU
	}
	return &l.Month
}

func newUsageLine(total usage.Total) usageLine {
	line := usageLine{
		Jobs:          total.Runs,
		CPUHours:      total.CPUHours,
		GPUHours:      total.GPUHours,
		GiBHours:      total.GiBHours,
		PeakGPUMemory: total.PeakGPUMemory,
	}
	if total.EndedCPUHours > 0 {
		line.CPUEfficiency = new(total.CPUEfficiency())
		line.MemoryEfficiency = new(total.MemoryEfficiency())
	}
	if total.WatchedGPUHours > 0 {
		line.GPULoad = new(total.GPULoad())
	}
	if total.GPUModels != "" {
		line.GPUModels = strings.Fields(total.GPUModels)
	}
	return line
}

func (r usageReport) writeTable(w io.Writer) error {
	const timeLayout = "2006-01-02 15:04"
	const columnGap = 2
	fmt.Fprintf(w, "Usage from %s to %s\n\n", r.Since.Format(timeLayout), r.Until.Format(timeLayout))
	table := tabwriter.NewWriter(w, 0, 0, columnGap, ' ', 0)
	withGPUs := r.Total.GPULoad != nil
	headings := strings.ToUpper(strings.Join(r.headings(), "\t"))
	fmt.Fprintf(table, "%s\t   JOBS\t CPU-HOURS\t GPU-HOURS\t GIB-HOURS\tCPU USED\tMEMORY USED", headings)
	if withGPUs {
		fmt.Fprint(table, "\tGPU LOAD\tGPU PEAK\tGPU MODELS")
	}
	fmt.Fprintln(table)
	for _, line := range r.Lines {
		var cells []string
		for _, name := range line.names {
			cells = append(cells, cmp.Or(job.Printable(name), "(none)"))
		}
		line.writeTableLine(table, strings.Join(cells, "\t"), withGPUs)
	}
	r.Total.writeTableLine(table, "total"+strings.Repeat("\t", len(r.dimensions)-1), withGPUs)
	return table.Flush()
}

// writeTableLine takes the cells of the names with tabs between them.
func (l usageLine) writeTableLine(table io.Writer, names string, withGPUs bool) {
	fmt.Fprintf(table, "%s\t%7d\t%10.2f\t%10.2f\t%10.2f\t%8s\t%11s",
		names, l.Jobs, l.CPUHours, l.GPUHours, l.GiBHours, percent(l.CPUEfficiency), percent(l.MemoryEfficiency))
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

func (r usageReport) writeCSV(w io.Writer) error { return usage.WriteCSV(w, r.dimensions, r.sums) }
