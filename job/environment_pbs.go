package job

// This file has what a job from qsub, or with #PBS lines, expects of PBS.

import (
	"strconv"
	"strings"
	"time"
)

// addPBS adds PBS's variables that describe the job.
func (e *environment) addPBS(j *Job, cluster string) {
	set := func(name, value string) { e.entries = append(e.entries, "PBS_"+name+"="+value) }
	set("JOBID", strconv.FormatInt(int64(j.ID), 10))
	set("JOBNAME", j.Request.Name)
	set("QUEUE", j.Partition)
	set("SERVER", cluster)
	set("O_WORKDIR", j.Request.SubmitDir)
	set("O_HOST", j.Request.SubmitHost)
	set("O_QUEUE", j.Partition)
	set("O_LOGNAME", j.User.Name)
	set("O_HOME", j.User.Home)
	set("O_SHELL", j.User.Shell)
	set("JOBDIR", j.Request.WorkDir)
	if j.TimeLimit > 0 {
		set("WALLTIME", strconv.FormatInt(int64(j.TimeLimit/time.Second), 10))
	}
	if j.Array != nil {
		set("ARRAYID", strconv.Itoa(j.Array.Index))
		set("ARRAY_INDEX", strconv.Itoa(j.Array.Index))
		set("ARRAY_ID", strconv.FormatInt(int64(j.Array.ID), 10)+"[]")
	}
	if len(j.Allocation) == 0 {
		return
	}
	first := &j.Allocation[0]
	set("NP", strconv.Itoa(j.Allocation.Total().Tasks))
	set("NUM_NODES", strconv.Itoa(len(j.Allocation)))
	set("NUM_PPN", strconv.Itoa(first.Tasks))
	e.entries = append(e.entries, "NCPUS="+strconv.Itoa(cpusForTasks(first)))
}

// PBSNodeFile is the text of $PBS_NODEFILE, which has a node's name once for each of its tasks.
func (j *Job) PBSNodeFile() string {
	var text strings.Builder
	for i := range j.Allocation {
		text.WriteString(strings.Repeat(j.Allocation[i].Node+"\n", j.Allocation[i].Tasks))
	}
	return text.String()
}

// DescribesPBSJob is DescribesJob for PBS's variables. Others of that prefix, such as PBS_DEFAULT, are settings.
func DescribesPBSJob(variable string) bool {
	name, _, _ := strings.Cut(variable, "=")
	name, isPBSs := strings.CutPrefix(name, "PBS_")
	if !isPBSs {
		return false
	}
	switch name {
	case "JOBID", "JOBNAME", "JOBDIR", "QUEUE", "WALLTIME", "ARRAYID", "NP", "ENVIRONMENT",
		"NODEFILE", "NODENUM", "TASKNUM", "VNODENUM":
		return true
	}
	return strings.HasPrefix(name, "O_") || strings.HasPrefix(name, "ARRAY_") || strings.HasPrefix(name, "NUM_")
}
