package slurm

import (
	"math"
	"slices"
	"strings"
	"time"

	"skerry/cli/slurm/column"
	"skerry/job"
)

type jobField = column.Field[jobRow]

func textField(letter byte, name, header string, text func(jobRow) string) jobField {
	return jobField{Letter: letter, Name: name, Header: header, Text: text}
}

func numberField[R any, N ~int | ~int64 | ~uint32](letter byte, name, header string, number func(R) N) column.Field[R] {
	return column.Field[R]{
		Letter: letter, Name: name, Header: header,
		Text: func(r R) string { return itoa(number(r)) }, Rank: func(r R) int64 { return int64(number(r)) },
	}
}

// fixedField is one that Slurm has and that says the same of every row here.
func fixedField[R any](letter byte, name, header, value string) column.Field[R] {
	return column.Field[R]{Letter: letter, Name: name, Header: header, Text: func(R) string { return value }}
}

// momentField sorts unknown times last.
func momentField(letter byte, name, header string, moment func(jobRow) time.Time) jobField {
	f := textField(letter, name, header, func(r jobRow) string { return r.moment(moment(r), "N/A") })
	f.Rank = func(r jobRow) int64 {
		if t := moment(r); !t.IsZero() {
			return t.Unix()
		}
		return math.MaxInt64
	}
	return f
}

// durationField takes a negative duration for unlimited.
func durationField(letter byte, name, header string, duration func(jobRow) time.Duration) jobField {
	f := textField(letter, name, header, func(r jobRow) string {
		if d := duration(r); d >= 0 {
			return job.FormatDuration(d)
		}
		return "UNLIMITED"
	})
	f.Shorten = overflowIf(func(text string) bool { return text != header })
	return ranked(f, func(r jobRow) int64 { return int64(duration(r)) & math.MaxInt64 }) // Without its sign, unlimited is the longest.
}

// overflowIf lets some texts run over a column that is aligned right, as Slurm does.
func overflowIf(may func(text string) bool) func(string, int, bool) string {
	return func(text string, size int, right bool) string {
		if right && may(text) {
			return text
		}
		return column.FirstRunes(text, size)
	}
}

// hostsField is a list of nodes or, in parentheses, the reason for having none.
func hostsField(letter byte, name, header string, text func(jobRow) string) jobField {
	f := textField(letter, name, header, text)
	f.Shorten = overflowIf(func(text string) bool { return text[0] != '(' })
	return f
}

func ranked(f jobField, rank func(jobRow) int64) jobField {
	f.Rank = rank
	return f
}

// detailed marks fields that a brief record lacks.
func detailed(fields ...jobField) column.Fields[jobRow] {
	for i := range fields {
		fields[i].Detail = true
	}
	return fields
}

func reportField(name string, width int, text func(jobRow) string) jobField {
	return jobField{Name: name, Width: width, Text: text}
}

// jobOnlyField is empty on the rows of steps.
func jobOnlyField(name string, width int, text func(jobRow) string) jobField {
	return reportField(name, width, func(r jobRow) string {
		if r.step != nil {
			return ""
		}
		return text(r)
	})
}

// blankFields are those of Slurm's that skerry has nothing for, as "NAME:WIDTH" or "NAME:WIDTH:VALUE".
func blankFields[R any](specs string) column.Fields[R] {
	var fields column.Fields[R]
	for spec := range strings.FieldsSeq(specs) {
		name, rest, _ := strings.Cut(spec, ":")
		digits, value, _ := strings.Cut(rest, ":")
		f := fixedField[R](0, name, "", value)
		f.Width, _ = parseInteger(digits) // The specs are constants.
		fields = append(fields, f)
	}
	return fields
}

func byName(a, b jobField) int {
	return strings.Compare(strings.ToLower(a.Name), strings.ToLower(b.Name))
}

// markUserText marks the fields that hold whatever a job's owner typed.
func markUserText[R any](fields column.Fields[R]) column.Fields[R] {
	names := strings.Fields(`account command comment constraints feature jobname name qos reservation
		stderr stdin stdout stepname submitline wckey workdir`)
	for i := range fields {
		fields[i].UserText = slices.Contains(names, strings.ToLower(fields[i].Name))
	}
	return fields
}
