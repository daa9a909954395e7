package leader

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
	"skerry/node/state"
)

func settingsFrom(t *testing.T, text string) config.Settings {
	t.Helper()
	file, err := config.Parse("file", []byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return file.Settings
}

func TestAPreviewNamesTheJobsThatAReloadAffects(t *testing.T) {
	r := newRig(t, "n1")
	long := batchJob()
	long.Request.TimeLimit = 2 * time.Hour
	short := batchJob()
	short.Request.TimeLimit = time.Minute
	for _, submission := range []api.Submission{long, long, short, long} {
		r.submit(ann, submission)
	}
	require := func(text string, warnings, notes []string) {
		t.Helper()
		before := r.state.Settings
		got := start(r, root, protocol.Preview, settingsFrom(t, text)).result()
		hasStarts := func(lines, starts []string) bool { return slices.EqualFunc(lines, starts, strings.HasPrefix) }
		if !hasStarts(got.Warnings, warnings) || !hasStarts(got.Notes, notes) || r.state.Settings != before {
			t.Errorf("the preview of %q is %q", text, got)
		}
	}
	const tighter = "[partitions.main]\nmax_time = '1h'"
	require(tighter, []string{"jobs 2 and 4 of ann can never start: "}, []string{"job 1 of ann will run on"})
	require("[partitions.other]", []string{"jobs 2, 3 and 4 of ann can never start: there is no"}, []string{"job 1"})
	require("[limits]\ncpus = 1", []string{"jobs 2, 3 and 4 of ann can never start"}, []string{"job 1"})
	require("[[nodes]]\ncpus = 1", []string{"jobs 2, 3 and 4 of ann can never start"}, []string{"job 1"})
	require("[[nodes]]\ncpus = 99", []string{"n1 can take no work"}, nil)
	require("[[nodes]]\nworkstation = true", []string{"votes"}, nil)
	require("[partitions.main]\nclosed = true\n[limits]\nqueued_jobs = 1", nil, nil)

	start(r, root, protocol.Configure, settingsFrom(t, tighter)).result()
	require("kill_wait = '1s'\n"+tighter, nil, nil)
	require("", nil, []string{"jobs 2 and 4 can now start"})
	start(r, ann, protocol.Preview, settingsFrom(t, "")).expectRefusal("permission denied")
	start(r, root, protocol.Preview, settingsFrom(t, "cluster = 'other'")).expectRefusal("keeps its name")
}

func TestTheLatestVersionsOfTheSettingsAreKept(t *testing.T) {
	r := newRig(t, "n1")
	const reloads = 120
	for i := range reloads {
		text := fmt.Sprintf("mail_command = 'send%d'\nkill_wait = '%[1]ds'", i+2)
		start(r, root, protocol.Configure, settingsFrom(t, text)).result()
	}
	r.elect()
	current := start(r, ann, api.Config, api.ConfigRequest{}).result()
	if len(current.Kept) != 100 || current.Picked.Number != reloads+1 || current.Settings.MailCommand[0] != "(hidden)" {
		t.Errorf("of %d versions, that in force is %+v: %+v", len(current.Kept), current.Picked, current.Settings)
	}
	request := api.ConfigRequest{Number: 50, Commands: true}
	earlier := start(r, root, api.Config, request).result()
	if earlier.Picked.By != "root" || earlier.Settings.MailCommand[0] != "send50" {
		t.Errorf("version 50 is %+v: %+v", earlier.Picked, earlier.Settings)
	}
	start(r, ann, api.Config, request).expectRefusal("permission denied")
	start(r, ann, api.Config, api.ConfigRequest{Number: 1}).expectRefusal("no version 1")
}

func TestTheFirstVersionIsTheWholeFileOfTheFounder(t *testing.T) {
	r := &rig{t: t, now: time.Now(), state: state.New(), file: new(settingsFrom(t, "[licenses]\nmatlab = 1"))}
	r.elect()
	r.join("n1")
	got := start(r, ann, api.Config, api.ConfigRequest{Number: 1}).result()
	if len(got.Kept) != 1 || got.Settings.Digest() != r.file.Digest() {
		t.Errorf("of %d versions, the first is %+v", len(got.Kept), got.Settings)
	}
}

func TestANewerSettingIsRefusedAsOneInAnOldFormat(t *testing.T) {
	r := newRig(t)
	hello := helloOf("n1")
	hello.Format = 1
	r.sayHello(hello)
	r.settle()
	settings := settingsFrom(t, "[[nodes]]\nworkstation = true")
	const words = "a setting of this file needs the newer skerry"
	call := start(r, root, protocol.Preview, settings)
	call.expectRefusal(words)
	call.message.Format = 2
	call.message = call.message.ForLeader()
	call.send()
	call.expectRefusal(words)
}

func TestALostWorkstationIsSaidToBeOff(t *testing.T) {
	r := newRig(t, "n1", "desk")
	settings := settingsFrom(t, "node_timeout = '10s'\n[[nodes]]\nnames = 'desk'\nworkstation = true")
	start(r, root, protocol.Configure, settings).result()
	for range 20 {
		r.tick(time.Second)
	}
	if got := r.state.Node("desk").Unavailable(); got != "down: Workstation is off" {
		t.Errorf("the workstation is %q", got)
	}
}
