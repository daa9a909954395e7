package usage

// This file writes the CSV of `skerry usage` and of the web page.

import (
	"encoding/csv"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"skerry/job"
)

// WriteCSV has no line for the total, so that a column can be summed.
func WriteCSV(w io.Writer, by []Dimension, lines []Line) error {
	var header []string
	for _, dimension := range by {
		header = append(header, string(dimension))
	}
	header = append(header, "jobs", "cpu_hours", "gpu_hours", "memory_gib_hours", "cpu_efficiency", "memory_efficiency")
	table := [][]string{header}
	for _, line := range lines {
		var cells []string
		for _, dimension := range by {
			name := line.Key.Name(dimension)
			if dimension != Month { // A spreadsheet may well take a month for a date.
				name = asCellText(job.Printable(name))
			}
			cells = append(cells, name)
		}
		cells = append(cells, strconv.Itoa(line.Runs),
			asCellNumber(line.CPUHours), asCellNumber(line.GPUHours), asCellNumber(line.GiBHours))
		if line.EndedCPUHours > 0 {
			cells = append(cells, asCellNumber(line.CPUEfficiency()), asCellNumber(line.MemoryEfficiency()))
		} else {
			cells = append(cells, "", "")
		}
		table = append(table, cells)
	}
	return csv.NewWriter(w).WriteAll(table)
}

func asCellNumber(number float64) string { return fmt.Sprintf("%.4f", number) }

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
