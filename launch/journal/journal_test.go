package journal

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
	"skerry/launch/protocol"
)

const journalName = "journal"

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func started(id job.ID) Record {
	cleanup := &Cleanup{Job: &job.Job{ID: id}, Scratch: strings.Repeat("s", 3000)}
	return Record{Run: job.Run{Job: id}, Started: cleanup}
}

func reopen(t testing.TB, dir string) *Journal {
	store := NewStore(protocol.Dir(dir))
	if _, err := os.Stat(dir + "/" + journalName); err != nil {
		must(t, store.Reset(journalName))
	}
	j, err := store.Open(journalName, slog.New(slog.DiscardHandler))
	must(t, err)
	return j
}

func TestJournalGivesBackItsRecord(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	for seed := range 20 {
		records := rapid.SliceOfN(rapid.Custom(func(t *rapid.T) Record {
			run := job.Run{Job: job.ID(rapid.IntRange(1, 4).Draw(t, "job"))}
			step := job.StepID(rapid.IntRange(-1, 1).Draw(t, "step"))
			return rapid.SampledFrom([]Record{
				started(run.Job),
				{Run: run, StepStarted: &step},
				{Run: run, ForgetStep: &step},
				{Run: run, Forget: true},
				{Run: run, Event: &contract.Event{Run: run, StepEnded: &contract.StepEnd{Step: step}}},
				{Run: run, Event: &contract.Event{Run: run, Stopping: &job.Cause{Kind: job.ByLease}}},
				{Run: run, Event: &contract.Event{Run: run, Stuck: new("dd")}},
				{Run: run, Event: &contract.Event{Run: run, Ended: &contract.RunResult{}}},
			}).Draw(t, "record")
		}), 100, 300).Example(seed)
		dir, err := os.MkdirTemp(top, "")
		must(t, err)
		j := reopen(t, dir)
		want := state{}
		for i, e := range records {
			want.add(&e)
			urgency := Soon
			if i%7 == 0 {
				urgency = Now
			}
			j.Add(e, urgency, nil)
			if i%97 == 0 {
				j.Close()
				j = reopen(t, dir)
			}
		}
		j.Close()
		j = reopen(t, dir)
		if !reflect.DeepEqual(j.state, want) {
			t.Errorf("seed %d: got %+v, want %+v", seed, j.state.records(), want.records())
		}
		j.Close()
	}
}

func TestJournalIsOnDiskWhenItSaysSoAndStaysSmall(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := reopen(t, dir)
	defer j.Close()
	const batch = 200
	for id := job.ID(batch); id <= 25*batch; id += batch { // Several times maxRoom in all.
		for other := id - batch + 1; other < id; other++ {
			j.Add(started(other), Soon, nil)
			j.Add(Record{Run: job.Run{Job: other}, Forget: true}, Soon, nil)
		}
		synced := make(chan error)
		j.Add(started(id), Now, func(err error) { synced <- err })
		must(t, <-synced)
		data, err := j.disk.Read(journalName)
		must(t, err)
		if !bytes.Contains(data, appendFrame(nil, new(started(id)))) || len(data) > maxRoom+maxRoom/4 {
			t.Fatalf("after job %d the journal has %d bytes, or lacks that job", id, len(data))
		}
	}
}

func TestDamageLosesOnlyTheRecordThatItHits(t *testing.T) {
	var data []byte
	for id := range job.ID(4) {
		data = appendFrame(data, new(started(id)))
	}
	for _, at := range []int{0, 3, 5, 100} {
		damaged := bytes.Clone(data[:len(data)-10])
		damaged[at] ^= 0x10
		records, intact := decodeFile(append(damaged, make([]byte, 100)...))
		if len(records) != 2 || records[0].Run.Job != 1 || records[1].Run.Job != 2 || intact {
			t.Errorf("with byte %d and the tail damaged, %d records remain", at, len(records))
		}
	}
}

func TestAnyLossOfWhatWasSyncedIsNoticed(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	j := reopen(t, dir)
	for id := range job.ID(4) {
		synced := make(chan error)
		j.Add(started(id+1), Now, func(err error) { synced <- err })
		must(t, <-synced)
	}
	j.Close()
	ours, err := j.disk.Read(journalName)
	must(t, err)
	// The first release wrote no extents.
	released := slices.Concat(formatFrame(), ours[headerSize:])

	for name, data := range map[string][]byte{"ours": ours, "released": released} {
		end := len(bytes.TrimRight(data, "\x00"))
		if _, intact := decodeFile(data); !intact {
			t.Errorf("%s: a sound file counts as damaged", name)
		}
		for at := 0; at < end; at += damageStride {
			flipped := bytes.Clone(data)
			zeroed := bytes.Clone(data)
			flipped[at] ^= 4
			clear(zeroed[at:min(at+4096, end-1)])
			damages := map[string][]byte{"cut": data[:at], "flipped": flipped, "zeroed": zeroed}
			if name == "ours" {
				damages["zeroed to the end"] = slices.Concat(data[:at], make([]byte, len(data)-at))
			}
			for damage, damaged := range damages {
				if records, intact := decodeFile(damaged); intact && len(records) != 5 {
					t.Errorf("%s, %s at byte %d: %d records pass for all", name, damage, at, len(records))
				}
			}
		}
	}
}

func TestTheHeadersFramesHaveTheirFixedSizes(t *testing.T) {
	if size := len(formatFrame()); size != formatFrameSize {
		t.Errorf("the frame of the format has %d bytes", size)
	}
	for _, length := range []int{0, 1 << 40} {
		if size := len(extentFrame(length, length)); size != extentFrameSize {
			t.Errorf("the frame of an extent of %d has %d bytes", length, size)
		}
	}
}
