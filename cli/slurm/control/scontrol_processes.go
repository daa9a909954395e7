package control

// This file has scontrol's subcommands for the processes that jobs have on this node.

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"skerry/cli/slurm/format"
	"skerry/cli/slurm/query"
	"skerry/job"
	"skerry/launch/contract"
	"skerry/node/api"
)

// listProcesses carries out "listpids [JOB[.STEP]]".
func (s *scontrol) listProcesses(args []string) error {
	if len(args) > 1 {
		return errors.New("listpids takes one job, and lists only this node; run it on the node that you mean")
	}
	name := strings.TrimSuffix(strings.Join(args, ""), ".*")
	processes, err := s.findProcesses(name)
	if err != nil {
		return err
	}
	if len(processes) == 0 {
		return fmt.Errorf("this node has no process of %s that you may see; squeue shows where jobs run",
			cmp.Or(name, "a job"))
	}
	slices.SortFunc(processes, func(a, b contract.Process) int {
		return cmp.Or(cmp.Compare(a.Job, b.Job), cmp.Compare(a.Step, b.Step), cmp.Compare(a.PID, b.PID))
	})
	const line = "%-8v %-8v %-8v %-7v %v\n"
	fmt.Fprintf(s.inv.Stdout, line, "PID", "JOBID", "STEPID", "LOCALID", "GLOBALID")
	for _, p := range processes {
		local := "-"
		rank := "-"
		if p.IsTask {
			local = format.Int(p.Local)
			rank = format.Int(p.Rank)
		}
		fmt.Fprintf(s.inv.Stdout, line, p.PID, p.Job, p.Step, local, rank)
	}
	return nil
}

// findProcesses lists those of one job or step or, if the name is empty or "*", of all jobs.
func (s *scontrol) findProcesses(name string) ([]contract.Process, error) {
	if name == "" || name == "*" {
		processes, err := api.Processes.Do(s.inv.Ctx, s.inv.Client, nil)
		return processes, query.ContactError(err)
	}
	ref, err := job.ParseRef(name)
	if err != nil {
		return nil, err
	}
	ids := []job.ID{ref.ID}
	if len(ref.Indexes) > 0 { // A node knows an element only by its own id.
		ids, err = s.idsOfRunning(job.Ref{ID: ref.ID, Indexes: ref.Indexes})
		if err != nil || len(ids) == 0 {
			return nil, err
		}
	}
	processes, err := api.Processes.Do(s.inv.Ctx, s.inv.Client, ids)
	isOfOtherStep := func(p contract.Process) bool { return ref.Step != nil && p.Step != *ref.Step }
	return slices.DeleteFunc(processes, isOfOtherStep), query.ContactError(err)
}

func (s *scontrol) idsOfRunning(ref job.Ref) (ids []job.ID, err error) {
	withProcesses := []job.State{job.Running, job.Suspended, job.Completing}
	list, err := query.Jobs(s.inv, api.JobFilter{Refs: []job.Ref{ref}, States: withProcesses, Brief: true})
	for _, j := range list.Jobs {
		ids = append(ids, j.ID)
	}
	return ids, err
}

// describeProcess carries out "pidinfo PID": it names the process's job, and says when that must end.
func (s *scontrol) describeProcess(args []string) error {
	pid, err := strconv.Atoi(strings.Join(args, " "))
	if err != nil {
		return errors.New("pidinfo needs the id of a process on this node, as in: scontrol pidinfo 4242")
	}
	processes, err := s.findProcesses("")
	if err != nil {
		return err
	}
	at := slices.IndexFunc(processes, func(p contract.Process) bool { return p.PID == pid })
	if at < 0 {
		return fmt.Errorf("Failed to locate job for requested pid: %d is in no job on this node that you may see", pid)
	}
	id := processes[at].Job
	rows, err := s.loadJobRows(api.JobFilter{Refs: []job.Ref{{ID: id}}})
	if err != nil {
		return err
	}
	at = slices.IndexFunc(rows, func(row format.JobRow) bool { return row.ID == id }) // It may be an array's id too.
	if at < 0 {
		return query.ErrUnknownJob
	}
	row := rows[at]
	if row.TimeLimit <= 0 {
		return s.inv.Print(fmt.Sprintf("Slurm JobId=%d has no time limit\n", id))
	}
	left := max(0, row.TimeLimit-row.RunTime())
	return s.inv.Print(fmt.Sprintf("Slurm JobId=%d ends at %s\nJob remaining time is %s seconds\n",
		id, row.Now.Add(left).Format(time.ANSIC), format.Seconds(left)))
}
