package journal

import (
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"testing"

	"skerry/job"
	"skerry/launch/contract"
)

// promises is what the cluster has been told of a node's runs, and has not told it to forget.
type promises struct {
	mu      sync.Mutex
	id      string
	lastJob job.ID
	runs    map[job.Run]bool // True once its result has been reported.
	results int
}

// TestLossOfPowerBreaksNoPromise cuts the power under jobs that start, end and are forgotten, and during
// the recovery from the last cut. Some outages only kill the supervisor, which leaves the page cache as it is.
func TestLossOfPowerBreaksNoPromise(t *testing.T) {
	t.Parallel()
	const cutsEach = 25
	var starts, results int
	for seed := range uint64(powerSeeds) {
		random := rand.New(rand.NewPCG(seed, 0))
		d := newFakeDisk()
		p := &promises{runs: map[job.Run]bool{}}
		for cuts := 0; cuts < cutsEach; {
			d.run(1 + random.IntN(1<<(3+random.IntN(6))))
			if err := p.work(t, d, random); err != nil && !errors.Is(err, errNoPower) || t.Failed() {
				t.Fatalf("seed %d, after %d cuts: %v", seed, cuts, err)
			}
			if random.IntN(4) > 0 {
				d.reboot(random)
				cuts++
			}
		}
		starts = starts + int(p.lastJob)
		results = results + p.results
	}
	t.Logf("%d cuts, under %d starts and %d reported results", powerSeeds*cutsEach, starts, results)
	if results < powerSeeds*cutsEach {
		t.Errorf("only %d results were reported, which is no load", results)
	}
}

// work opens the records as a daemon and its supervisor do, checks them, and runs jobs until the power goes.
func (p *promises) work(t *testing.T, d *fakeDisk, random *rand.Rand) error {
	store := Store{d}
	id, err := store.Verify([]string{journalName}, func() ([]string, error) { return nil, nil })
	if err != nil {
		return err
	}
	if err := id.SetInUse(1, random.IntN(2) == 0); err != nil {
		return err
	}
	j, err := store.Open(journalName, slog.New(slog.DiscardHandler))
	if err != nil {
		return err
	}
	defer j.Close()
	if p.id != "" && id.value != p.id {
		t.Errorf("the journal has a new name, so the cluster gives up its runs and their results")
	}
	p.id = id.value
	for run, reported := range p.runs {
		if r := j.state[run]; r == nil || reported && (r.ended == nil || r.steps[job.BatchStep] == nil) {
			t.Errorf("of %v, whose result was reported (%v), the record has %+v", run, reported, r)
		}
	}
	// Whatever the record has is replayed to the daemon, and so becomes a promise too.
	var old []job.Run
	for _, e := range j.state.records() {
		if e.Started != nil {
			old = append(old, e.Run)
			p.runs[e.Run] = j.state[e.Run].ended != nil
		}
	}

	var jobs sync.WaitGroup
	for range 4 {
		own := rand.New(rand.NewPCG(random.Uint64(), 0))
		jobs.Go(func() {
			for !d.isOff() {
				p.runJob(j, own)
			}
		})
	}
	for _, run := range old {
		if random.IntN(3) == 0 {
			p.forget(j, run)
		}
	}
	jobs.Wait()
	return nil
}

func (p *promises) runJob(j *Journal, random *rand.Rand) {
	commit := func(e Record) bool {
		done := make(chan error, 1)
		j.Add(e, Now, func(err error) { done <- err })
		return <-done == nil
	}
	p.mu.Lock()
	p.lastJob++
	start := started(p.lastJob)
	p.mu.Unlock()
	run := start.Run
	if !commit(start) {
		return
	}
	p.mu.Lock()
	p.runs[run] = false
	p.mu.Unlock()

	j.Add(Record{Run: run, StepStarted: new(job.BatchStep)}, Soon, nil)
	stepEnded := &contract.Event{Run: run, StepEnded: &contract.StepEnd{Step: job.BatchStep}}
	j.Add(Record{Run: run, Event: stepEnded}, Soon, nil)
	if !commit(Record{Run: run, Event: &contract.Event{Run: run, Ended: &contract.RunResult{}}}) {
		return
	}
	p.mu.Lock()
	p.runs[run] = true
	p.results++
	p.mu.Unlock()
	if random.IntN(4) > 0 {
		p.forget(j, run)
	}
}

func (p *promises) forget(j *Journal, run job.Run) {
	p.mu.Lock()
	delete(p.runs, run)
	p.mu.Unlock()
	j.Add(Record{Run: run, Forget: true}, Soon, nil)
}
