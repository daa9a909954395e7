//go:build long

package history

const (
	flips     = 5000
	powerCuts = 200
)
