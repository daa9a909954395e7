package leader

// The leader lists the fields of a request by hand in several places. These tests fail for one that a list has missed.

import (
	"bytes"
	"math"
	"reflect"
	"strings"
	"testing"
	"time"

	"skerry/internal/testfields"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/protocol"
	"skerry/node/state"
	"skerry/topology"
)

// requestWithResource is valid, so that a trial which changes a part of its list is refused only for that change.
func requestWithResource() *job.Request {
	return &job.Request{SharedShape: &job.Shape{Resources: job.Quantities{{Resource: "gres/fpga", Amount: 1}}}}
}

// A request is in every user's listings, so a field that is added to it needs a bound too.
func TestEveryTextOfARequestIsBounded(t *testing.T) {
	testfields.Rule[job.Request]{
		Base:       requestWithResource,
		Change:     testfields.SetText(strings.Repeat("x", job.MaxText)),
		Holds:      func(_, after *job.Request) bool { return checkRequest(after) == nil },
		Exceptions: []string{"SharedShape.Resources.Resource"},
		Decide:     "accept it at job.MaxText, or list it here if it has rules of its own",
	}.Check(t)
	testfields.Rule[job.Request]{
		Base:   requestWithResource,
		Change: testfields.SetText(strings.Repeat("x", 4*job.MaxText)),
		Holds: func(_, after *job.Request) bool {
			return checkRequest(after) != nil || wire.Size(after) <= 2*job.MaxText
		},
		Decide: "refuse it or cut it in checkRequest when it is too long",
	}.Check(t)
}

func TestEveryListOfARequestIsBounded(t *testing.T) {
	const tooMany = topology.MaxHosts + 1
	testfields.Rule[job.Request]{
		Change: func(field reflect.Value) bool {
			if field.Kind() == reflect.Slice {
				field.Set(reflect.MakeSlice(field.Type(), tooMany, tooMany))
			}
			return field.Kind() == reflect.Slice
		},
		Holds: func(_, after *job.Request) bool { return checkRequest(after) != nil || wire.Size(after) < tooMany },
		// It has a host for each task, and the scheduler bounds it as it does the tasks.
		Exceptions: []string{"SharedShape.Layout.Hosts"},
		Decide:     "bound its length in checkRequest",
	}.Check(t)
}

// requestAtBounds has the greatest times and numbers that the commands can give.
func requestAtBounds() *job.Request {
	longest, _ := job.ParseDuration("36500-0")
	r := requestWithResource()
	r.TimeLimit = longest
	r.TimeMin = longest
	r.CPUTime = longest
	r.EditShape().SwitchWait = longest
	r.Nice = math.MaxInt32
	r.Warning = &job.Warning{Signal: 64, Before: 65535 * time.Second}
	r.Dependency, _ = job.ParseDependency("after:1+16777215")
	return r
}

func TestEveryNumberOfARequestIsBounded(t *testing.T) {
	if err := checkRequest(requestAtBounds()); err != nil {
		t.Fatal(err)
	}
	for _, number := range []int64{math.MaxInt64, math.MinInt64} {
		testfields.Rule[job.Request]{
			Base:   requestAtBounds,
			Change: testfields.SetNumber(number),
			Holds:  func(_, after *job.Request) bool { return checkRequest(after) != nil },
			// These are only looked up.
			Exceptions: []string{"Dependency.Conditions.On.ID", "Dependency.Conditions.On.Step"},
			Decide:     "bound it in checkRequest, or list it here if no value does harm",
		}.Check(t)
	}
}

func TestEveryTextOfAStepIsBounded(t *testing.T) {
	testfields.Rule[api.NewStep]{
		Base:   func() *api.NewStep { return &api.NewStep{Program: job.Program{Argv: []string{"true"}}} },
		Change: testfields.SetText(strings.Repeat("x", job.MaxScript+1)),
		Holds: func(_, after *api.NewStep) bool {
			call := stepCall{activeCall: &activeCall{Call: &protocol.Call{}}, step: after}
			return checkStep(after) != nil || wire.Size(describeStep(job.Step{}, call)) <= 2*job.MaxText
		},
		Decide: "refuse it in checkStep, or cut it in describeStep, when it is too long",
	}.Check(t)
}

func TestEveryFieldOfARequestIsInABriefListingOrKnownNotToBe(t *testing.T) {
	testfields.Rule[job.Request]{
		Holds: func(before, after *job.Request) bool {
			return !reflect.DeepEqual(briefRequest(before), briefRequest(after))
		},
		Exceptions: []string{
			"PBS", "TimeMin", "CPUTime", "Deadline", "Warning", "Hold", "Dependency", "Requeue", "WCKey", "Comment",
			"MailTypes", "MailUser", "WorkDir", "SubmitDir", "SubmitHost", "Files", "Command", "SubmitLine", "Unread",
			"Container",
		},
		Decide: "keep it in briefRequest if a default listing prints it, or else list it here",
	}.Check(t)
}

func TestFoldingChangesNoFieldOfAWaitingJob(t *testing.T) {
	call := &activeCall{Call: new(protocol.Call), by: state.Caller{Admin: true}}
	filter := &api.JobFilter{Brief: true}
	testfields.Rule[job.Job]{
		Base: func() *job.Job { return &job.Job{State: job.Pending, Submitted: time.Unix(1e9, 0)} },
		Holds: func(before, after *job.Job) bool {
			l := &listing{call: call, filter: filter, fold: true, jobs: []*job.Job{before, after}}
			list, err := api.Jobs.Decode(l.encodePage())
			want := call.viewOf(after, filter, waits{})
			return err == nil && bytes.Equal(wire.Marshal(list.Jobs[1]), wire.Marshal(want))
		},
		// Only a run sets these.
		Exceptions: []string{
			"NodeFailures", "FalseStarts", "NeverStarted", "Started", "Ended", "SuspendedAt", "SuspendedFor",
			"CutBy", "Extended", "Allocation", "IdleWarning", "Outcome", "Exit",
		},
		Decide: "compare it in isLike of node/api/fold.go",
	}.Check(t)
}

func TestABriefListingHasNothingPrivate(t *testing.T) {
	stranger := &activeCall{by: state.Caller{UID: bob.UID}}
	testfields.Rule[job.Job]{
		Holds: func(_, after *job.Job) bool {
			view := stranger.viewOf(after, &api.JobFilter{Brief: true, Steps: true}, waits{})
			return reflect.DeepEqual(view, view.Public())
		},
		Decide: "it is private, so viewOf must not take its shortcut for a job that has it",
	}.Check(t)
}

// hasList reports whether any list within a value has elements.
func hasList(v reflect.Value) bool {
	switch v.Kind() {
	case reflect.Slice, reflect.Map:
		return v.Len() > 0
	case reflect.Pointer:
		return hasList(v.Elem())
	case reflect.Struct:
		for _, field := range v.Fields() {
			if hasList(field) {
				return true
			}
		}
	}
	return false
}

// Each of a job's nodes is sent the job, within a message of bounded size.
func TestEveryListOfAJobIsLeftOutOfALaunchOrKnownToBeNeeded(t *testing.T) {
	testfields.Rule[job.Job]{
		Holds: func(_, after *job.Job) bool {
			clear(after.Request.Dependency.Conditions) // forLaunch prints them, and a trial's indexes are not valid.
			return !hasList(reflect.ValueOf(forLaunch(after, "n1")))
		},
		Exceptions: []string{
			"User.Groups", "User.GroupNames", "Array.Waiting", "Allocation", "Wait.Nodes",
			"Request.SharedShape.Resources", "Request.Dependency.Conditions", "Request.Container",
		},
		Decide: "leave it out in forLaunch, or list it here if a launch needs it and it is always short",
	}.Check(t)
}
