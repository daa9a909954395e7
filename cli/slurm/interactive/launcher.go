package interactive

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

// Inside a job, mpirun uses srun to start one helper on each node. Such a step would be listed as "orted" with one task
// a node. This file reads the command line of that mpirun, so that the step shows the user's program and its ranks.

// mpirunKind is a family of mpiruns that take the same options.
type mpirunKind int

const (
	unknownMpirun mpirunKind = iota
	openMPI                  // This is mpirun of Open MPI 4, and prterun of 5.
	hydra                    // This is mpiexec of MPICH and Intel MPI.
)

// mpirunKindOfHelper tells the kind of mpirun by the program that it asks srun to start.
func mpirunKindOfHelper(program string) mpirunKind {
	switch filepath.Base(program) {
	case "orted", "prted":
		return openMPI
	case "hydra_pmi_proxy", "hydra_bstrap_proxy":
		return hydra
	}
	return unknownMpirun
}

// findLauncher describes the mpirun that started this srun, and gives its command line. It returns nil if none did.
func findLauncher(options *SrunOptions) (*job.Launcher, []string) {
	kind := mpirunKindOfHelper(options.Program.Argv[0])
	if options.ExternalLauncher && slices.Contains(options.Program.Argv, "prted") {
		kind = openMPI // Its prte_launch_agent has put a wrapper in front of the helper.
	}
	if kind == unknownMpirun && !options.ExternalLauncher {
		return nil, nil
	}
	parent := job.Process{PID: os.Getppid()}
	commandLine, err := os.ReadFile(fmt.Sprintf("/proc/%d/cmdline", parent.PID))
	if err != nil || kind == unknownMpirun { // The step then keeps the helper's name.
		return &job.Launcher{Local: kind == openMPI, Process: parent}, nil
	}
	argv := strings.Split(strings.TrimSuffix(string(commandLine), "\x00"), "\x00")
	nodes, _ := strconv.Atoi(os.Getenv("SLURM_JOB_NUM_NODES")) // Without it, the job's count of tasks stands.
	launcher := parseLauncher(kind, argv, nodes)
	launcher.Process = parent
	return &launcher, argv
}

// parseLauncher finds the user's program and the number of ranks in the command line of an mpirun whose job has this
// many nodes. Of several programs, which are separated by ":", it names the first and adds up the ranks.
func parseLauncher(kind mpirunKind, argv []string, nodes int) job.Launcher {
	p := mpirunParser{kind: kind, unread: argv[1:]}
	p.launcher.Local = kind == openMPI // It starts the ranks of its own node without a helper.
	for len(p.unread) > 0 {
		word := p.unread[0]
		p.unread = p.unread[1:]
		switch {
		case word == "--" || word == ":":
		case setsVariable(word): // Its value may be secret, and the program's name is public.
		case strings.HasPrefix(word, "-"):
			p.readOption(strings.TrimLeft(word, "-"))
		default:
			p.readProgram(word)
		}
	}
	p.launcher.Ranks = cmp.Or(p.launcher.Ranks, p.ranksPerNode*nodes)
	return p.launcher
}

func setsVariable(word string) bool {
	name, _, hasValue := strings.Cut(word, "=")
	return hasValue && !strings.ContainsAny(name, "-/")
}

// mpirunParser goes through mpirun's arguments from left to right.
type mpirunParser struct {
	kind         mpirunKind
	unread       []string
	launcher     job.Launcher
	ranksPerNode int
}

// readProgram takes a program's name, and skips its arguments.
func (p *mpirunParser) readProgram(program string) {
	p.launcher.Program = cmp.Or(p.launcher.Program, program)
	end := slices.Index(p.unread, ":")
	if end < 0 {
		end = len(p.unread)
	}
	p.unread = p.unread[end:]
}

// readOption reads "NAME" or "NAME=VALUE", and the words after it that are its values.
func (p *mpirunParser) readOption(word string) {
	name, value, attached := strings.Cut(word, "=")
	next := ""
	if len(p.unread) > 0 {
		next = p.unread[0]
	}
	valueWords := p.kind.valueCount(name, next)
	switch {
	case valueWords > 0 && attached:
		valueWords--
	case valueWords > 0:
		value = next
	}
	p.unread = p.unread[min(valueWords, len(p.unread)):]
	p.applyOption(name, value)
}

// applyOption acts on the few options that say how many ranks there are, and where.
func (p *mpirunParser) applyOption(name, value string) {
	switch name {
	case "n", "np":
		p.launcher.Ranks += rankCount(value)
	case "c":
		if p.kind == openMPI {
			p.launcher.Ranks += rankCount(value)
		}
	case "N", "npernode", "ppn", "perhost", "grr":
		p.ranksPerNode = rankCount(value)
	case "pernode":
		p.ranksPerNode = 1
	case "map-by", "mapby":
		parts := strings.Split(strings.ToLower(value), ":")
		if len(parts) > 2 && parts[0] == "ppr" && parts[2] == "node" { // It is written "ppr:COUNT:node".
			p.ranksPerNode = rankCount(parts[1])
		}
		if slices.Contains(parts, "nolocal") {
			p.launcher.Local = false
		}
	case "nolocal":
		p.launcher.Local = false
	}
}

// valueCount is how many values an option takes, given the word that follows it.
func (kind mpirunKind) valueCount(name, next string) int {
	withOne := openMPIOptionsWithOneValue
	withTwo := openMPIOptionsWithTwoValues
	if kind == hydra {
		withOne = hydraOptionsWithOneValue
		withTwo = hydraOptionsWithTwoValues
	}
	takesTwo := slices.Contains(strings.Fields(withTwo), name)
	takesOne := slices.Contains(strings.Fields(withOne), name)
	switch {
	case takesTwo && kind == hydra && strings.Contains(next, "="): // Hydra also takes -env NAME=VALUE.
		return 1
	case takesTwo:
		return 2
	case takesOne || rankCount(next) > 0: // No program is called 4, so a number is the value of an unknown option.
		return 1
	}
	return 0
}

// These list the options whose values could be taken for the program, without their dashes.
const (
	openMPIOptionsWithOneValue = `n np c N npernode npersocket ppr H host hostfile machinefile default-hostfile
		add-host add-hostfile rf rankfile x wd wdir path prefix app am tune map-by mapby rank-by rankby bind-to bindto
		cpu-set cpu-list cpus-per-proc cpus-per-rank output output-filename output-directory display rtos
		runtime-options stdin xterm xml-file timeout report-pid report-uri report-events ompi-server hnp dvm dvm-uri
		launch-agent debugger preload-files personality max-restarts max-vm-size tmpdir forward-signals pset
		memory-alloc-kinds with-ft initial-errhandler exec-agent set-env unset-env`
	openMPIOptionsWithTwoValues = "mca gmca omca prtemca pmixmca gpmixmca"

	hydraOptionsWithOneValue = `n np ppn perhost grr f hostfile machine machinefile hosts host hostlist hosts-group
		wdir gwdir path gpath configfile envlist genvlist envexcl genvexcl launcher launcher-exec bootstrap
		bootstrap-exec bootstrap-exec-args rmk bind-to binding map-by membind topolib demux iface localhost nameserver
		outfile-pattern errfile-pattern outfile errfile prepend-pattern usize s umask gumask gtool gtoolfile timeout
		branch-count gpus-per-proc gpu-subdevs-per-proc g memory-alloc-kinds initial-errhandler`
	hydraOptionsWithTwoValues = "env genv"
)

// rankCount reads a number of ranks, or gives 0. It takes at most 24 bits, so that sums and products cannot overflow.
func rankCount(text string) int {
	count, err := strconv.ParseUint(text, 10, 24)
	if err != nil {
		return 0
	}
	return int(count)
}
