package launch

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"skerry/job"
	"skerry/launch/cgroup"
	"skerry/launch/contract"
)

// plan names everything that a run will make, so that it is on record first.
func (s *supervisor) plan(j *job.Job, host *contract.HostSettings) *footprint {
	f := &footprint{
		Job:    &job.Job{ID: j.ID, Attempt: j.Attempt, User: job.User{UID: j.User.UID, GID: j.User.GID, Groups: j.User.Groups}},
		Tree:   s.tree.Location,
		Cgroup: s.claimCgroup(j.ID),
		Mark:   cgroup.NewMark(),
		// Others may write beside it, so its name must not be guessed.
		Scratch: filepath.Join(cmp.Or(host.ScratchDir, "/tmp"), fmt.Sprintf("%s.%d.%.8s", s.name(), j.ID, rand.Text())),
		Epilog:  host.Epilog,
	}
	if j.Array != nil {
		f.Job.Array = &job.Array{ID: j.Array.ID, Index: j.Array.Index}
	}
	if len(j.Allocation) > 0 && j.Allocation[0].Node == s.node {
		_, f.ErrorFile = j.OutputPaths()
	}
	if host.Prolog != "" || host.Epilog != "" {
		f.HookEnv = append(j.Environment(s.cluster), "PATH="+standardPath, "SLURMD_NODENAME="+s.node,
			"SLURM_TMPDIR="+f.Scratch, "SLURM_JOB_WORK_DIR="+j.Request.WorkDir)
		if share := j.Allocation.On(s.node); share != nil && len(share.GPUs) > 0 {
			f.HookEnv = append(f.HookEnv, "SLURM_JOB_GPUS="+joinNumbers(share.GPUs))
		}
	}
	return f
}

// clearFootprint follows the death of a run's last process. It returns the reason to drain the node, if any.
func (s *supervisor) clearFootprint(f *footprint) (drain string) {
	if err := runHook("epilog", f.Epilog, f.HookEnv, nil); err != nil {
		drain = oneLine(err.Error())
	}
	done := s.watchdog.watch(slowRemoval, contract.Problem{
		What:   "ended jobs are waiting for the removal of their scratch directories in " + filepath.Dir(f.Scratch),
		Remedy: checkFileSystem,
	})
	defer done()
	for _, path := range []string{scriptPath(f.Scratch), f.Scratch} {
		if err := removeTree(path); err != nil {
			err = errors.Join(err, noteLeftover(s.dir, path))
			s.log.Error("removing a job's scratch", "job", f.Job.ID, "error", err)
		}
	}
	return drain
}

// slowRemoval is when the removal of a scratch directory is reported. Millions of files take a while.
const slowRemoval = time.Minute

// scriptPath is beside the scratch directory, which the job expects to find empty.
func scriptPath(scratch string) string { return scratch + ".script" }

func (s *supervisor) makeScratch(dir string, user job.User) error {
	done := s.watchdog.watch(stuckAfter, contract.Problem{
		What:   "its supervisor is waiting to make scratch directories in " + filepath.Dir(dir),
		Remedy: checkFileSystem,
		Unfit:  true,
	})
	defer done()
	err := os.Mkdir(dir, 0o700)
	if errors.Is(err, os.ErrNotExist) {
		err = os.MkdirAll(filepath.Dir(dir), 0o755)
		if err == nil {
			err = os.Mkdir(dir, 0o700)
		}
	}
	if err == nil && privileged() {
		err = os.Lchown(dir, int(user.UID), int(user.GID))
	}
	if err != nil {
		return fmt.Errorf("it cannot make a scratch directory: %w", err)
	}
	return nil
}
