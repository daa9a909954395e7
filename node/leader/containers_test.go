package leader

import (
	"strings"
	"testing"

	"skerry/job"
	"skerry/node/api"
)

func TestAJobWithAnImageIsNotRefusedWhileANewClusterLearnsOfItsRuntime(t *testing.T) {
	r := newRig(t)
	hello := helloOf("n1")
	hello.RunsContainers = true
	r.sayHello(hello) // The log is still of format 1, which leaves that out.
	r.settle()
	submission := batchJob()
	submission.Request.Container = &job.Container{Image: "ubuntu"}
	call := start(r, ann, api.Submit, submission)
	r.settle()
	if call.reply == nil || !call.reply.Again {
		t.Fatalf("the call got %+v", call.reply)
	}
	r.sayHello(hello)
	r.settle()
	call.send()
	call.result()

	submission.Request.Container.Env = strings.Fields(strings.Repeat(strings.Repeat("A", job.MaxText)+" ", 8))
	start(r, ann, api.Submit, submission).expectRefusal("over the limit of 32768")

	submission.Request.Container.Env = nil
	r.sayHello(helloOf("n1"))
	r.settle()
	start(r, ann, api.Submit, submission).expectRefusal("install Apptainer")
}
