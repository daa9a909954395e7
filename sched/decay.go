package sched

import (
	"math"
	"time"
)

// The ledger is replicated, so every processor must give it the same bits. The functions of package math differ
// between processors, and the compiler may fuse a product with a sum unless a conversion stands between them.

const halfLife = 7 * 24 * time.Hour

// decay is how usage fades.
type decay struct {
	// remaining is the fraction that is left after some time.
	remaining func(age time.Duration) float64
	// accrued is the usage of one CPU over a run that ends now, whose early part has already faded.
	accrued func(elapsed time.Duration) float64
}

var portableDecay = decay{remaining, accrued}

// format1Decay is how log entries of format 1 were charged. It may not change.
var format1Decay = decay{
	remaining: func(age time.Duration) float64 { return math.Exp2(-max(0, float64(age)) / float64(halfLife)) },
	accrued: func(elapsed time.Duration) float64 {
		lifetime := halfLife.Seconds() / math.Ln2
		return -lifetime * math.Expm1(-elapsed.Seconds()/lifetime)
	},
}

func remaining(age time.Duration) float64 {
	age = max(0, age)
	return math.Ldexp(1-faded(age%halfLife), -int(age/halfLife))
}

func accrued(elapsed time.Duration) float64 {
	lifetime := halfLife.Seconds() / math.Ln2
	if elapsed < halfLife {
		return float64(lifetime * faded(elapsed))
	}
	return float64(lifetime * (1 - remaining(elapsed)))
}

// faded is the fraction that has gone after less than one half-life. It sums the series of 1 - exp(-x).
func faded(age time.Duration) float64 {
	const terms = 18 // The next is below the precision of a float64.
	x := float64(float64(age) / float64(halfLife) * math.Ln2)
	sum := 0.0
	for n := terms; n >= 1; n-- {
		sum = float64(x / float64(n) * (1 - sum))
	}
	return sum
}
