package route

// This file identifies the processes whose death ends a job or a step: the srun or salloc, and an mpirun above it.

import (
	"os"
	"strconv"
	"syscall"

	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/agent"
	"skerry/node/socket"
)

func (r *Router) callingProcess(call *socket.Call) job.Process {
	process, err := agent.Identify(r.Node, call.PID)
	if err != nil {
		return job.Process{Node: r.Node} // It is gone already, and its job will be seen to have no owner.
	}
	return process
}

// launcherOf identifies the mpirun that a call of api.CreateStep names.
// It returns nil if the call names none, or a process that is not the caller's own.
func (r *Router) launcherOf(call *socket.Call) *job.Process {
	// This is the one field of api.NewStep that is needed. The whole would cost the decoding of an environment.
	var step struct {
		Request struct {
			Launcher *job.Launcher `json:"launcher"`
		} `json:"request"`
	}
	if err := wire.Unmarshal(call.Body, &step); err != nil || step.Request.Launcher == nil {
		return nil
	}
	pid := step.Request.Launcher.Process.PID
	if !isOwnedBy(pid, call.User.UID) {
		return nil
	}
	process, err := agent.Identify(r.Node, pid)
	if err != nil {
		return nil
	}
	return &process
}

func isOwnedBy(pid int, uid uint32) bool {
	info, err := os.Stat("/proc/" + strconv.Itoa(pid))
	return err == nil && info.Sys().(*syscall.Stat_t).Uid == uid
}
