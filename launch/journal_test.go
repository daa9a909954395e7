package launch

import (
	"bytes"
	"log/slog"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"skerry/job"
	"skerry/launch/contract"
)

func started(id job.ID) entry {
	return entry{Run: job.Run{Job: id}, Started: &footprint{Job: &job.Job{ID: id}, Scratch: strings.Repeat("s", 3000)}}
}

func reopen(t testing.TB, dir string) *journal {
	if _, err := os.Stat(dir + "/" + journalName); err != nil {
		must(t, saveRecord(directory(dir), journalName, record{}))
	}
	j, err := openJournal(directory(dir), journalName, slog.New(slog.DiscardHandler))
	must(t, err)
	return j
}

func TestJournalGivesBackItsRecord(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	for seed := range 20 {
		entries := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) entry {
			run := job.Run{Job: job.ID(rapid.IntRange(1, 4).Draw(t, "job"))}
			step := job.StepID(rapid.IntRange(-1, 1).Draw(t, "step"))
			return rapid.SampledFrom([]entry{
				started(run.Job), {Run: run, StepStarted: &step}, {Run: run, ForgetStep: &step}, {Run: run, Forget: true},
				{Run: run, Event: &contract.Event{Run: run, StepEnded: &contract.StepEnd{Step: step}}},
				{Run: run, Event: &contract.Event{Run: run, Stopping: &job.Cause{Kind: job.ByLease}}},
				{Run: run, Event: &contract.Event{Run: run, Stuck: new("dd")}},
				{Run: run, Event: &contract.Event{Run: run, Ended: &contract.RunResult{}}},
			}).Draw(t, "entry")
		}), 100, 300).Example(seed)
		dir, err := os.MkdirTemp(top, "")
		must(t, err)
		j := reopen(t, dir)
		want := record{}
		for i, e := range entries {
			want.apply(&e)
			j.add(e, i%7 == 0, nil)
			if i%97 == 0 {
				j.close()
				j = reopen(t, dir)
			}
		}
		j.close()
		j = reopen(t, dir)
		if !reflect.DeepEqual(j.record, want) {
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
		data, err := j.disk.Read(journalName)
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
		entries, intact := decodeJournal(append(hurt, make([]byte, 100)...))
		if len(entries) != 2 || entries[0].Run.Job != 1 || entries[1].Run.Job != 2 || intact {
			t.Errorf("with byte %d and the tail damaged, %d entries remain", at, len(entries))
		}
	}
}

func TestAnyLossOfWhatWasSyncedIsNoticed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := reopen(t, dir)
	for id := range job.ID(4) {
		synced := make(chan error)
		j.add(started(id+1), true, func(err error) { synced <- err })
		must(t, <-synced)
	}
	j.close()
	ours, err := j.disk.Read(journalName)
	must(t, err)
	// The first release wrote no extents.
	released := slices.Concat(formatFrame, ours[headerSize:])

	for name, data := range map[string][]byte{"ours": ours, "released": released} {
		end := len(bytes.TrimRight(data, "\x00"))
		if _, intact := decodeJournal(data); !intact {
			t.Errorf("%s: a sound file counts as damaged", name)
		}
		for at := 0; at < end; at += harmStride {
			flipped := bytes.Clone(data)
			zeroed := bytes.Clone(data)
			flipped[at] ^= 4
			clear(zeroed[at:min(at+4096, end-1)])
			harms := map[string][]byte{"cut": data[:at], "flipped": flipped, "zeroed": zeroed}
			if name == "ours" {
				harms["zeroed to the end"] = slices.Concat(data[:at], make([]byte, len(data)-at))
			}
			for harm, hurt := range harms {
				if entries, intact := decodeJournal(hurt); intact && len(entries) != 5 {
					t.Errorf("%s, %s at byte %d: %d entries pass for all", name, harm, at, len(entries))
				}
			}
		}
	}
}
