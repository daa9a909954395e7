package job

import (
	"reflect"
	"testing"

	"skerry/internal/testfields"
)

// Any user can list any job, so a text that may hold a password or a secret argument must not reach them.
func TestEveryTextOfAJobIsPrivateOrKnownToBePublic(t *testing.T) {
	public := []string{
		"User", "Owner", "State", "Hold", "Avoid", "Partition", "Allocation", "Outcome", "Wait",
		"Request.Name", "Request.Partitions", "Request.Reservation", "Request.Dependency", "Request.Requeue",
		"Request.Account", "Request.QOS", "Request.WCKey", "Request.Comment", "Request.MailTypes", "Request.MailUser",
		"Request.WorkDir", "Request.SubmitDir", "Request.SubmitHost", "Request.Files",
		"Request.SharedShape.GPUType", "Request.SharedShape.Resources",
		"Request.SharedShape.Constraint", "Request.SharedShape.Nodes",
		"Request.SharedShape.Exclude", "Request.SharedShape.Exclusive", "Request.SharedShape.Layout",
		"Steps.Name", "Steps.Owner", "Steps.State", "Steps.Layout", "Steps.Launcher.Program", "Steps.Launcher.Process",
		"Steps.Options.WorkDir", "Steps.Options.Files", "Steps.Options.CPUBind",
		"Steps.Allocs.Node", "Steps.Allocs.Result.Busiest", "CutBy",
	}
	for _, cause := range []string{"Cause", "Steps.Stop", "Steps.Cause", "Steps.Allocs.Result.Cause"} {
		public = append(public, cause+".Kind", cause+".Node", cause+".By", cause+".Process", cause+".Vacated")
	}
	testfields.Rule[Job]{
		Change:     testfields.SetText("secret"),
		Holds:      func(before, after *Job) bool { return reflect.DeepEqual(before.Public(), after.Public()) },
		Exceptions: public,
		Decide:     "leave it out in Job.Public, or list it here if every user may read it",
	}.Check(t)
}
