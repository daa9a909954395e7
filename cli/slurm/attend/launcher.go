package attend

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"skerry/job"
)

// family is a kind of mpirun.
type family int

const (
	openMPI family = iota + 1 // mpirun of Open MPI 4, and prterun of 5.
	hydra                     // mpiexec of MPICH and Intel MPI.
)

func familyOfHelper(program string) family {
	switch filepath.Base(program) {
	case "orted", "prted":
		return openMPI
	case "hydra_pmi_proxy", "hydra_bstrap_proxy":
		return hydra
	}
	return 0
}

// findLauncher describes the mpirun that started this srun, and gives its command line. It returns nil if none did.
func findLauncher(o *SrunOrder) (*job.Launcher, []string) {
	kind := familyOfHelper(o.Program.Argv[0])
	if kind == 0 && !o.ExternalLauncher {
		return nil, nil
	}
	parent := os.Getppid()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent))
	if err != nil || kind == 0 { // The step then keeps the helper's name.
		return &job.Launcher{Local: kind == openMPI, Process: job.Process{PID: parent}}, nil
	}
	argv := strings.Split(strings.TrimSuffix(string(text), "\x00"), "\x00")
	nodes, _ := strconv.Atoi(os.Getenv("SLURM_JOB_NUM_NODES")) // Without it, the job's count of tasks stands.
	launcher := parseLauncher(kind, argv, nodes)
	launcher.Process.PID = parent
	return &launcher, argv
}

// parseLauncher finds the user's program and the number of ranks in the command
// line of an mpirun whose job has this many nodes. Of several programs, it names the first.
func parseLauncher(kind family, argv []string, nodes int) job.Launcher {
	l := job.Launcher{Local: kind == openMPI}
	perNode := 0
	for words := argv[1:]; len(words) > 0; {
		word := words[0]
		words = words[1:]
		if word == "--" || word == ":" {
			continue
		}
		if name, _, assigns := strings.Cut(word, "="); assigns && !strings.ContainsAny(name, "-/") {
			continue // A variable's value may be secret, and the program's name is public.
		}
		if !strings.HasPrefix(word, "-") {
			l.Program = cmp.Or(l.Program, word)
			next := slices.Index(words, ":")
			if next < 0 {
				break
			}
			words = words[next:]
			continue
		}
		name, value, joined := strings.Cut(strings.TrimLeft(word, "-"), "=")
		takes := kind.values(name, words)
		if joined {
			takes = max(0, takes-1)
		} else if takes > 0 && len(words) > 0 {
			value = words[0]
		}
		words = words[min(takes, len(words)):]
		switch {
		case name == "n" || name == "np" || name == "c" && kind == openMPI:
			l.Ranks += count(value)
		case among(name, "N npernode ppn perhost grr"):
			perNode = count(value)
		case name == "pernode":
			perNode = 1
		case name == "map-by" || name == "mapby":
			parts := strings.Split(strings.ToLower(value), ":")
			if len(parts) > 2 && parts[0] == "ppr" && parts[2] == "node" {
				perNode = count(parts[1])
			}
			l.Local = l.Local && !slices.Contains(parts, "nolocal")
		case name == "nolocal":
			l.Local = false
		}
	}
	l.Ranks = cmp.Or(l.Ranks, perNode*nodes)
	return l
}

// values is how many of the words that follow an option belong to it.
func (kind family) values(name string, following []string) int {
	one := openMPIOneValue
	two := "mca gmca omca prtemca pmixmca gpmixmca"
	if kind == hydra {
		one = hydraOneValue
		two = "env genv"
	}
	next := ""
	if len(following) > 0 {
		next = following[0]
	}
	switch {
	case among(name, two) && (kind == openMPI || !strings.Contains(next, "=")): // Hydra also takes -env NAME=VALUE.
		return 2
	case among(name, one) || among(name, two) || count(next) > 0: // No program is called 4.
		return 1
	}
	return 0
}

const (
	openMPIOneValue = "n np c N npernode npersocket ppr H host hostfile machinefile default-hostfile add-host add-hostfile " +
		"rf rankfile x wd wdir path prefix app am tune map-by mapby rank-by rankby bind-to bindto cpu-set cpu-list " +
		"cpus-per-proc cpus-per-rank output output-filename output-directory display rtos runtime-options stdin xterm " +
		"xml-file timeout report-pid report-uri report-events ompi-server hnp dvm dvm-uri launch-agent debugger " +
		"preload-files personality max-restarts max-vm-size tmpdir forward-signals pset memory-alloc-kinds with-ft " +
		"initial-errhandler exec-agent set-env unset-env"
	hydraOneValue = "n np ppn perhost grr f hostfile machine machinefile hosts host hostlist hosts-group wdir gwdir path gpath " +
		"configfile envlist genvlist envexcl genvexcl launcher launcher-exec bootstrap bootstrap-exec bootstrap-exec-args " +
		"rmk bind-to binding map-by membind topolib demux iface localhost nameserver outfile-pattern errfile-pattern " +
		"outfile errfile prepend-pattern usize s umask gumask gtool gtoolfile timeout branch-count " +
		"gpus-per-proc gpu-subdevs-per-proc g memory-alloc-kinds initial-errhandler"
)

func among(name, list string) bool { return slices.Contains(strings.Fields(list), name) }

// count reads a number of ranks, or gives 0.
func count(text string) int {
	n, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0
	}
	return int(n)
}
