package supervisor

// This file names what a run puts on the node outside its cgroup, and removes it again.

import (
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
	"skerry/launch/journal"
	"skerry/launch/scratch"
	"skerry/launch/supervisor/grant"
	"skerry/launch/supervisor/hook"
	"skerry/launch/supervisor/task"
)

// slowRemoval is when the removal of a scratch directory is reported. Millions of files take a while.
const slowRemoval = time.Minute

// planCleanup names everything that a run will make, so that it can be on record first.
func (s *supervisor) planCleanup(j *job.Job, host *contract.HostSettings) *journal.Cleanup {
	cleanup := &journal.Cleanup{
		Job:     idsOf(j),
		Tree:    s.tree.Location,
		Cgroup:  s.registry.claimJobCgroup(j.ID),
		Mark:    cgroup.NewMark(),
		Scratch: scratch.NewPath(host.ScratchDir, s.self.Cluster, s.self.Node, j.ID),
		Epilog:  host.Epilog,
	}
	if len(j.Allocation) > 0 && j.Allocation[0].Node == s.self.Node { // The script runs on the first node.
		_, cleanup.ErrorFile = j.OutputPaths()
	}
	if host.Prolog != "" || host.Epilog != "" {
		cleanup.HookEnv = s.hookEnvironment(j, cleanup.Scratch)
	}
	return cleanup
}

// idsOf is as much of a job as it takes to tell its user that it was lost.
func idsOf(j *job.Job) *job.Job {
	ids := &job.Job{
		ID:      j.ID,
		Attempt: j.Attempt,
		User:    job.User{UID: j.User.UID, GID: j.User.GID, Groups: j.User.Groups},
	}
	if j.Array != nil {
		ids.Array = &job.Array{ID: j.Array.ID, Index: j.Array.Index}
	}
	return ids
}

// hookEnvironment has none of the submitter's variables, since the hooks run as root.
func (s *supervisor) hookEnvironment(j *job.Job, scratchDir string) []string {
	var env task.Environment
	env.SetPairs(j.Environment(s.self.Cluster))
	env.Set("PATH", job.StandardPath)
	env.Set("SLURMD_NODENAME", s.self.Node)
	env.Set("SLURM_TMPDIR", scratchDir)
	env.Set("SLURM_JOB_WORK_DIR", j.Request.WorkDir)
	if alloc := j.Allocation.On(s.self.Node); alloc != nil && len(alloc.GPUs) > 0 {
		env.Set("SLURM_JOB_GPUS", grant.CommaList(alloc.GPUs))
	}
	return env.Pairs()
}

func (s *supervisor) makeScratch(dir string, user job.User) error {
	done := s.watchdog.watch(s.stuckAfter, contract.Problem{
		What:   "its supervisor is waiting to make scratch directories in " + filepath.Dir(dir),
		Remedy: checkFileSystem,
		Unfit:  true,
	})
	defer done()
	if err := scratch.Make(dir, user); err != nil {
		return fmt.Errorf("it cannot make a scratch directory: %w", err)
	}
	return nil
}

// cleanUp follows the death of a run's last process. It runs the epilog, and removes the script and the scratch
// directory. If the epilog fails, it returns the reason to drain the node.
func (s *supervisor) cleanUp(cleanup *journal.Cleanup) (drain string) {
	if err := hook.Run(hook.Epilog, cleanup.Epilog, cleanup.HookEnv, nil); err != nil {
		drain = contract.OneLine(err.Error())
	}
	done := s.watchdog.watch(slowRemoval, contract.Problem{
		What: "ended jobs are waiting for the removal of their scratch directories in " +
			filepath.Dir(cleanup.Scratch),
		Remedy: checkFileSystem,
	})
	defer done()
	for _, path := range []string{scratch.ScriptPath(cleanup.Scratch), cleanup.Scratch} {
		if err := scratch.Remove(path); err != nil {
			errNote := scratch.NoteLeftover(s.self.Dir, path)
			s.log.Error("removing a job's scratch", "job", cleanup.Job.ID, "error", errors.Join(err, errNote))
		}
	}
	return drain
}
