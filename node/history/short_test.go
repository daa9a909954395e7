//go:build !long

package history

const (
	flips     = 24
	lostPages = 4
	powerCuts = 20
)
