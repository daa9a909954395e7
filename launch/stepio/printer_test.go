package stepio

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"skerry/job"
)

// printInto makes a printer for three tasks, and what gives its output so far.
func printInto(label bool, limit int) (p *printer, output func() string) {
	var text strings.Builder
	step := &job.Step{Allocs: []job.StepAlloc{{Ranks: []int{0, 1, 2}}}, Options: job.StepOptions{Label: label}}
	p = newPrinter(step, 3, limit, func(data []byte) { text.Write(data) })
	return p, func() string {
		p.mu.Lock()
		defer p.mu.Unlock()
		return text.String()
	}
}

func TestLinesStayWholeHoweverTheyAreCut(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			label := seed%2 == 0
			p, output := printInto(label, maxBufferedOutput)
			var unsent [3]string
			var want []string
			for i := range 30 {
				line := fmt.Sprintln(i, strings.Repeat("x", random.IntN(40)))
				unsent[i%3] += line
				if label {
					line = fmt.Sprint(i%3, ": ", line)
				}
				want = append(want, line)
			}
			for unsent != [3]string{} {
				if rank := random.IntN(3); unsent[rank] != "" {
					n := 1 + random.IntN(min(60, len(unsent[rank])))
					p.print(source{rank, stdout}, []byte(unsent[rank][:n]))
					unsent[rank] = unsent[rank][n:]
				}
			}
			p.close()
			slices.Sort(want)
			if !slices.Equal(slices.Sorted(strings.Lines(output())), want) {
				t.Fatalf("seed %d:\n%s", seed, output())
			}
		})
	}
}

func TestAPromptIsShownAndBlocksOthersOnlyForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, output := printInto(true, maxBufferedOutput)
		for _, c := range []struct {
			rank int
			text string
			wait time.Duration
			want string
		}{
			{0, "Name? ", 2 * promptDelay, "0: Name? "},
			{1, "line\n", 2 * promptDelay, "0: Name? "},
			{2, "", blockedTimeout, "0: Name? \n1: line\n"},
		} {
			p.print(source{c.rank, stdout}, []byte(c.text))
			time.Sleep(c.wait)
			if output() != c.want {
				t.Fatalf("got %q, want %q", output(), c.want)
			}
		}
	})
}

func TestAnEndlessLineIsNotBufferedWithoutBound(t *testing.T) {
	p, output := printInto(false, 100)
	defer p.close()
	for i := range 1000 {
		p.print(source{i % 3, stdout}, []byte("x"))
		if i+1-len(output()) > 100 {
			t.Fatalf("only %d of %d bytes were printed", len(output()), i+1)
		}
	}
}
