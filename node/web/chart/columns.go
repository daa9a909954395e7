package chart

// Columns is a chart of stacked columns.
type Columns struct {
	Scale
	Columns []Column
}

// Column stands on its Label, whose middle is at Middle.
type Column struct {
	Label  string
	Left   float64
	Middle float64
	Width  float64
	Parts  []Part
}

// Part is one layer of a column. Layer is its place among the amounts that the column was given.
type Part struct {
	Layer  int
	Amount string
	Top    float64
	Height float64
}

// NewColumns takes, for each label, an amount for each layer from the bottom up.
func NewColumns(labels []string, amounts [][]float64, format func(float64) string) Columns {
	var peak float64
	for _, layers := range amounts {
		var sum float64
		for _, amount := range layers {
			sum += amount
		}
		peak = max(peak, sum)
	}
	chart := Columns{Scale: NewScale(peak, 0, format)}
	const (
		filled   = 0.7
		maxWidth = 12.0
	)
	spacing := full / float64(len(labels))
	width := min(maxWidth, filled*spacing)
	for i, label := range labels {
		middle := spacing * (float64(i) + 0.5)
		column := Column{Label: label, Left: round(middle - width/2), Middle: round(middle), Width: round(width)}
		var below float64
		for layer, amount := range amounts[i] {
			top := chart.y(below + amount)
			if amount > 0 {
				part := Part{Layer: layer, Amount: format(amount), Top: top, Height: round(chart.y(below) - top)}
				column.Parts = append(column.Parts, part)
			}
			below += amount
		}
		chart.Columns = append(chart.Columns, column)
	}
	return chart
}
