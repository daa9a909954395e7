package launch

import (
	"bytes"
	"log/slog"
	"os"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"skerry/job"
)

func started(id job.ID) entry {
	return entry{Run: job.Run{Job: id}, Started: &footprint{Job: &job.Job{ID: id}, Scratch: strings.Repeat("s", 3000)}}
}

func reopen(t testing.TB, dir string) *journal {
	j, err := openJournal(dir, slog.New(slog.DiscardHandler))
	must(t, err)
	return j
}

func TestJournalGivesBackItsRecord(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	for seed := range 20 {
		entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) entry {
			run, step := job.Run{Job: job.ID(rapid.IntRange(1, 4).Draw(t, "job"))}, job.StepID(rapid.IntRange(-1, 1).Draw(t, "step"))
			return rapid.SampledFrom([]entry{
				started(run.Job), {Run: run, StepStarted: &step}, {Run: run, ForgetStep: &step}, {Run: run, Forget: true},
				{Run: run, Event: &Event{Run: run, StepEnded: &StepEnd{Step: step}}},
				{Run: run, Event: &Event{Run: run, Stopping: &job.Cause{Kind: job.ByLease}}},
				{Run: run, Event: &Event{Run: run, Stuck: new("dd")}},
				{Run: run, Event: &Event{Run: run, Ended: &RunResult{}}},
			}).Draw(t, "entry")
		}), 100, 300).Example(seed)
		dir, err := os.MkdirTemp(top, "")
		must(t, err)
		j, want := reopen(t, dir), record{}
		for i, e := range entries {
			want.apply(&e)
			if j.add(e, i%7 == 0, nil); i%97 == 0 {
				j.close()
				j = reopen(t, dir)
			}
		}
		j.close()
		if j = reopen(t, dir); !reflect.DeepEqual(j.record, want) {
			t.Errorf("seed %d: got %+v, want %+v", seed, j.record.entries(), want.entries())
		}
		j.close()
	}
}

func TestJournalIsOnDiskWhenItSaysSoAndStaysSmall(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := reopen(t, dir)
	defer j.close()
	const batch = 200
	for id := job.ID(batch); id <= 25*batch; id += batch { // Several times maxRoom in all.
		for other := id - batch + 1; other < id; other++ {
			j.add(started(other), false, nil)
			j.add(entry{Run: job.Run{Job: other}, Forget: true}, false, nil)
		}
		synced := make(chan error)
		j.add(started(id), true, func(err error) { synced <- err })
		must(t, <-synced)
		data, err := os.ReadFile(j.path)
		must(t, err)
		if !bytes.Contains(data, appendFrame(nil, new(started(id)))) || len(data) > maxRoom+maxRoom/4 {
			t.Fatalf("after job %d the journal has %d bytes, or lacks that job", id, len(data))
		}
	}
}

func TestDamageLosesOnlyTheEntryThatItHits(t *testing.T) {
	var data []byte
	for id := range job.ID(4) {
		data = appendFrame(data, new(started(id)))
	}
	for _, at := range []int{0, 3, 5, 100} {
		hurt := bytes.Clone(data[:len(data)-10])
		hurt[at] ^= 0x10
		entries, damaged := decodeFrames(append(hurt, make([]byte, 100)...))
		if len(entries) != 2 || entries[0].Run.Job != 1 || entries[1].Run.Job != 2 || damaged == 0 {
			t.Errorf("with byte %d and the tail damaged, %d entries remain", at, len(entries))
		}
	}
}
