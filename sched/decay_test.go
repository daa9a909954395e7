package sched

import (
	"math"
	"testing"
	"time"
)

func TestDecayMatchesTheExactFunctions(t *testing.T) {
	ages := []time.Duration{0, time.Millisecond, time.Hour, halfLife - 1, halfLife, 10*halfLife + time.Hour}
	for _, age := range ages {
		for name, pair := range map[string][2]float64{
			"remaining": {remaining(age), format1Decay.remaining(age)},
			"accrued":   {accrued(age), format1Decay.accrued(age)},
		} {
			if math.Abs(pair[0]-pair[1]) > 1e-14*pair[1] {
				t.Errorf("%s(%v) is %v, want %v", name, age, pair[0], pair[1])
			}
		}
	}
}
