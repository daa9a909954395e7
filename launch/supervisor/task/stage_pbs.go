package task

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

// nodeFileName is hidden, since the job expects its scratch directory to look empty.
const nodeFileName = ".pbs_nodefile"

// describeAsPBS gives the script of a PBS job its $PBS_NODEFILE, and the variables that only the script has.
// As in PBS, the file is on the first node alone.
func describeAsPBS(l *Launch, template *Process) error {
	if !l.isScript() || !l.Job.Request.PBS {
		return nil
	}
	path := filepath.Join(l.Scratch, nodeFileName)
	env := &template.Env
	env.Set("PBS_NODEFILE", path)
	env.Set("PBS_NODENUM", "0")
	env.Set("PBS_VNODENUM", "0")
	env.Set("PBS_TASKNUM", "1")
	if searchPath, found := env.Lookup("PATH"); found {
		env.Set("PBS_O_PATH", searchPath)
	}
	// PBS Pro sets it, and without it every rank would start a thread for each of the job's CPUs.
	_, hasThreads := env.Lookup("OMP_NUM_THREADS")
	if threads := l.Job.Request.Shape().CPUsPerTask; threads > 0 && !hasThreads {
		env.Set("OMP_NUM_THREADS", strconv.Itoa(threads))
	}
	env.Set("PBS_ENVIRONMENT", "PBS_BATCH")
	if l.Job.IsShell() {
		env.Set("PBS_ENVIRONMENT", "PBS_INTERACTIVE")
	}
	// With that variable, an Open MPI that was built for PBS would try to start its ranks through PBS's daemons.
	for _, name := range []string{"OMPI_MCA_plm", "OMPI_MCA_ras", "PRTE_MCA_plm"} {
		if _, isSet := env.Lookup(name); !isSet {
			env.Set(name, "^tm")
		}
	}
	return l.WhileRunning(func() error {
		file, err := l.files.Open(path, os.O_WRONLY|os.O_CREATE|os.O_TRUNC)
		if err != nil {
			return err
		}
		_, err = file.WriteString(l.Job.PBSNodeFile())
		return errors.Join(err, file.Close())
	})
}
