package document

import (
	"cmp"

	"skerry/cli/slurm/format"
	"skerry/job"
)

// noIndex is what Slurm writes as the index of a step's job that is in no array.
const noIndex = 0xfffffffe

// describeStep describes a running step.
func describeStep(r format.JobRow) Object {
	step := r.Step
	amount := r.Amount()
	srun := cmp.Or(step.Owner, &job.Process{})
	array := Object{"job_id": 0, "task_id": int64(noIndex)}
	if r.Array != nil {
		array = Object{"job_id": r.Array.ID, "task_id": r.Array.Index}
	}
	return Object{
		"id":           r.RawID(),
		"array":        array,
		"name":         r.Name(),
		"cluster":      r.Cluster,
		"user":         r.UserName(),
		"partition":    r.Partition,
		"state":        List(step.State),
		"nodes":        r.NodeList(),
		"number_cpus":  amount.CPUs,
		"number_tasks": max(1, amount.Tasks),
		"task":         Object{"distribution": format.Distribution(step)},
		"srun":         Object{"host": srun.Node, "pid": srun.PID},
		"submit_line":  r.SubmitLine(),
		"time": Object{
			"start":   Time(step.Started),
			"running": Set(Seconds(r.RunTime())),
			"limit":   SetOr(Minutes(step.Options.TimeLimit), Infinite),
		},
		"tres": Object{
			"allocation": r.FormatTRES(r.Allocated()),
			"binding":    "",
			"frequency":  "",
			"per": Object{
				"task": tresPerTask(r, step.CPUsPerTask, step.GPUsPerTask),
				"cpu":  "", "memory": "", "step": "", "node": "", "socket": "",
			},
		},

		"container":      "",
		"container_id":   "",
		"cpu":            Object{"frequency": Object{"min": Unset, "max": Unset, "governor": Unset}},
		"network":        "",
		"reserved_ports": "",
	}
}
