//go:build long

package history

const (
	flips     = 2000
	powerCuts = 200
)
