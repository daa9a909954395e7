package sched

// The ledger is replicated, so every processor must give it the same bits. The functions of package math differ
// between processors, and the compiler may fuse a product with a sum unless a conversion stands between them.
// So the conversions to float64 in this file and in ledger.go are needed, and the order of operations must not change.

import (
	"math"
	"time"
)

// halfLife is how long past usage takes to count for half.
const halfLife = 7 * 24 * time.Hour

// decay is a way to work out how usage fades.
type decay struct {
	// remaining is the fraction that is left after some time.
	remaining func(age time.Duration) float64
	// accrued is the usage of one CPU over a run that ends now, whose early part has already faded.
	accrued func(elapsed time.Duration) float64
}

// portableDecay gives the same bits everywhere.
var portableDecay = decay{remaining: remaining, accrued: accrued}

// format1Decay is how log entries of format 1 were charged. It may not change.
var format1Decay = decay{
	remaining: func(age time.Duration) float64 { return math.Exp2(-max(0, float64(age)) / float64(halfLife)) },
	accrued: func(elapsed time.Duration) float64 {
		meanLifetime := halfLife.Seconds() / math.Ln2
		return -meanLifetime * math.Expm1(-elapsed.Seconds()/meanLifetime)
	},
}

func remaining(age time.Duration) float64 {
	age = max(0, age)
	halvings := int(age / halfLife)
	return math.Ldexp(1-faded(age%halfLife), -halvings)
}

func accrued(elapsed time.Duration) float64 {
	meanLifetime := halfLife.Seconds() / math.Ln2
	if elapsed < halfLife {
		return float64(meanLifetime * faded(elapsed))
	}
	return float64(meanLifetime * (1 - remaining(elapsed)))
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

// Decaying is CPU-seconds as they stood at some time. They halve every week.
type Decaying struct {
	Seconds float64   `json:"seconds"`
	At      time.Time `json:"at"`
}

// at is what is left at a later time.
func (u Decaying) at(now time.Time) float64 { return u.Seconds * remaining(now.Sub(u.At)) }

// sum adds two usages, as they stand at the later of their times.
func (d decay) sum(earlier, later Decaying) Decaying {
	if later.At.Before(earlier.At) {
		earlier, later = later, earlier
	}
	left := float64(earlier.Seconds * d.remaining(later.At.Sub(earlier.At)))
	return Decaying{Seconds: left + later.Seconds, At: later.At}
}
