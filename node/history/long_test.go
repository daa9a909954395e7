//go:build long

package history

import "math"

const (
	flips     = 2000
	lostPages = math.MaxInt
	powerCuts = 200
)
