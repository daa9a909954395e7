package slurm

import (
	"cmp"
	"fmt"
	"time"

	"skerry/cli/slurm/column"
	"skerry/cli/slurm/option"
)

// listingQuery is the options that squeue, sinfo and sprio share.
type listingQuery struct {
	clusters       []string
	letters, names string // -o and -O.
	sort           string
	noHeader, long bool
	interval       int
}

func listingOptions[T any](prefix string, query func(*T) *listingQuery) option.Table[T] {
	return append(queryOptions("--help", func(to *T) *[]string { return &query(to).clusters }),
		option.New("-o --format=FORMAT $"+prefix+"_FORMAT", "Columns by letter, each %[.][WIDTH]LETTER; the dot aligns right.", func(to *T, text string) error {
			query(to).letters = text
			query(to).names = ""
			return nil
		}),
		option.New("-O --Format=FIELDS $"+prefix+"_FORMAT2", "Columns by name, each NAME[:[.][WIDTH][SUFFIX]], separated by commas.", func(to *T, text string) error {
			query(to).letters = ""
			query(to).names = text
			return nil
		}),
		option.Text("-S --sort=LETTERS $"+prefix+"_SORT", "Sort by these columns; - before a letter reverses it.", func(to *T) *string { return &query(to).sort }),
		option.Flag("-h --noheader", "Print no header.", func(to *T) *bool { return &query(to).noHeader }),
		option.Flag("-l --long", "Print more columns.", func(to *T) *bool { return &query(to).long }),
	)
}

// chooseLayout reads the format and the order that the user gave, or else the command's own.
func chooseLayout[R any](c *call, fields column.Fields[R], q *listingQuery, format, sort string) (*column.Layout[R], column.Order[R], error) {
	fields = markUserText(fields)
	layout := fields.Letters(cmp.Or(q.letters, format))
	if q.names != "" {
		layout = fields.Names(q.names)
	}
	for _, unknown := range layout.Unknown {
		c.say("error: Invalid format specification: %s; --help lists the fields", unknown)
	}
	order, err := fields.Order(cmp.Or(q.sort, sort))
	return layout, order, err
}

// preamble prints the lines that Slurm puts above a header.
func (q *listingQuery) preamble(c *call, v *view) {
	if len(q.clusters) > 0 && !q.noHeader {
		fmt.Fprintf(c.out, "CLUSTER: %s\n", v.cluster)
	}
	if (q.long || q.interval > 0) && !q.noHeader {
		fmt.Fprintln(c.out, v.now.Format("Mon Jan 02 15:04:05 2006"))
	}
}

// repeat runs a listing once, or for ever at an interval.
func (c *call) repeat(seconds int, list func() error) error {
	for {
		if err := list(); err != nil || seconds == 0 {
			return err
		}
		fmt.Fprintln(c.out)
		if err := c.out.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Duration(seconds) * time.Second)
	}
}
