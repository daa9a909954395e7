package column

import "fmt"

// These limits keep a short format from asking for gigabytes on every line. A format that names every field of a
// command is well within them.
const (
	maxSpecLength = 16 << 10
	maxColumns    = 1000
	// maxWidth is for one column, and maxLineWidth for all of them with the text between them.
	maxWidth     = 1 << 16
	maxLineWidth = 1 << 20
)

func checkSpecLength(spec string) error {
	if len(spec) > maxSpecLength {
		return fmt.Errorf("the format takes %d bytes, over the limit of %d; shorten it", len(spec), maxSpecLength)
	}
	return nil
}

// checkSize refuses a layout that has too many columns, or too wide a line.
func (l *Layout[R]) checkSize() error {
	if len(l.Columns) > maxColumns {
		return fmt.Errorf("the format has over %d columns, which is the limit; name fewer fields", maxColumns)
	}
	width := len(l.prefix)
	for _, c := range l.Columns {
		width += c.width + len(c.suffix)
	}
	if width > maxLineWidth {
		return fmt.Errorf("the format makes lines of %d characters, over the limit of %d; give smaller widths",
			width, maxLineWidth)
	}
	return nil
}
