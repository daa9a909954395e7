package queue

import (
	"cmp"
	"fmt"
	"time"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
	"skerry/cli/slurm/format/column"
	"skerry/cli/slurm/option"
)

// listingOptions are the options that squeue, sinfo and sprio have in common.
type listingOptions struct {
	clusters []string
	// The columns are chosen by letter, with --format, or by name, with --Format. The later option clears the other.
	columnLetters string
	columnNames   string
	sort          string
	noHeader      bool
	long          bool
	json          bool
	// iterateSeconds is the pause between listings. Zero lists once, as sprio always does.
	iterateSeconds int
}

// commonTable is the part of the table that the three commands have in common. The prefix is that of their variables.
func (o *listingOptions) commonTable(prefix string) option.Table {
	return append(command.QueryOptions("--help", &o.clusters),
		option.Func("-o --format=FORMAT $"+prefix+"_FORMAT", o.setColumnLetters,
			"Columns by letter, each %[.][WIDTH]LETTER; the dot aligns right."),
		option.Func("-O --Format=FIELDS $"+prefix+"_FORMAT2", o.setColumnNames,
			"Columns by name, each NAME[:[.][WIDTH][SUFFIX]], separated by commas."),
		option.Text("-S --sort=LETTERS $"+prefix+"_SORT", &o.sort,
			"Sort by these columns; - before a letter reverses it."),
		option.Flag("-h --noheader", &o.noHeader,
			"Print no header."),
		option.Flag("-l --long", &o.long,
			"Print more columns."),
	)
}

func (o *listingOptions) setColumnLetters(text string) error {
	o.columnLetters = text
	o.columnNames = ""
	return nil
}

func (o *listingOptions) setColumnNames(text string) error {
	o.columnLetters = ""
	o.columnNames = text
	return nil
}

// defaultLayout is a command's own choice of columns and order, as --format and --sort would give them.
type defaultLayout struct {
	columns string
	sort    string
}

// chooseLayout parses the columns and the order that the user gave, or else the defaults.
// As in Slurm, an unknown column gets an error message and does not stop the listing.
func chooseLayout[R any](
	inv *command.Invocation, o *listingOptions, fields column.Fields[R], defaults defaultLayout,
) (*column.Layout[R], column.Order[R], error) {
	fields = format.MarkUserText(fields)
	var layout *column.Layout[R]
	var err error
	if o.columnNames != "" {
		layout, err = fields.ParseNames(o.columnNames)
	} else {
		layout, err = fields.ParseLetters(cmp.Or(o.columnLetters, defaults.columns))
	}
	if err != nil {
		return nil, nil, err
	}
	for _, unknown := range layout.Unknown {
		inv.Logf("error: Invalid format specification: %s; --help lists the fields", unknown)
	}
	order, err := fields.ParseOrder(cmp.Or(o.sort, defaults.sort))
	return layout, order, err
}

// printPreamble prints the lines that Slurm puts above a header.
func (o *listingOptions) printPreamble(inv *command.Invocation, formatter *format.Formatter) {
	if o.noHeader {
		return
	}
	if len(o.clusters) > 0 {
		fmt.Fprintf(inv.Stdout, "CLUSTER: %s\n", formatter.Cluster)
	}
	if o.long || o.iterateSeconds > 0 {
		fmt.Fprintln(inv.Stdout, formatter.Now.Format("Mon Jan 02 15:04:05 2006"))
	}
}

// iterate prints a listing once or, with --iterate, for ever.
func (o *listingOptions) iterate(inv *command.Invocation, printListing func() error) error {
	for {
		if err := printListing(); err != nil {
			return err
		}
		if o.iterateSeconds == 0 {
			return nil
		}
		fmt.Fprintln(inv.Stdout)
		if err := inv.Stdout.Flush(); err != nil {
			return err
		}
		time.Sleep(time.Duration(o.iterateSeconds) * time.Second)
	}
}
