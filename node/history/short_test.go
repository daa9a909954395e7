//go:build !long

package history

const (
	flips     = 200
	powerCuts = 20
)
