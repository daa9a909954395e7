package integration

import (
	"fmt"
	"strings"
	"testing"

	"skerry/integration/lab"
)

func TestJobsShareANodeAndRunAsTheirUser(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), CPUs: 2})
	ann := c.Host("n1").As(4001, 4100)
	bob := c.Host("n2").As(4002)
	a := ann.Submit(`-w n2 -o a.out --wrap 'echo $(id -u) $(id -G); gate go'`)
	b := bob.Submit(`-w n2 -o b.out --wrap 'echo $(id -u) $(id -G); gate go'`)
	waits := bob.Submit(`-w n2 --wrap true`)
	ann.Becomes("cat a.out b.out", "4001 4001 4100\n4002 4002")
	ann.Prints("stat -c %u a.out b.out", "4001\n4002")
	ann.Prints(`squeue -h -S i -o '%i %T %R'`,
		fmt.Sprintf("%s RUNNING n2\n%s RUNNING n2\n%s PENDING (Resources)", a, b, waits))
	ann.Must("touch go")
	ann.Reaches(waits, "COMPLETED")
}

func TestAJobIsHeldToItsCPUsAndMemory(t *testing.T) {
	t.Parallel()
	n1 := lab.Start(t, lab.Options{Hosts: lab.Names(1)}).Host("n1")
	n1.Must("sbatch -W -c1 -o cpus.out --wrap nproc")
	n1.Prints("cat cpus.out", "1")
	id := n1.Submit(`--mem=50M -o memory.out --wrap 'exec dd if=/dev/zero of=/dev/null bs=200M count=1'`)
	n1.Reaches(id, "OUT_OF_MEMORY")
	n1.Says("cat memory.out", "50M", "--mem")
}

func TestBadInputGetsOneClearMessage(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	c.Write("work/typo.sh", "#!/bin/sh\n#SBATCH --time=soon\ntrue\n")
	c.Write("work/typo.toml", "cluster = \"lab\"\n\n[[nodes]]\nmemroy = \"4G\"\n")
	for script, phrases := range map[string][]string{
		"sbatch --no-such-option --wrap true":         {"--no-such-option"},
		"sbatch --mem=lots --wrap true":               {"--mem", "lots"},
		"sbatch -c 9 --wrap true":                     {"9", "8"},
		"sbatch typo.sh":                              {"soon", "2"},
		"skerry serve --config typo.toml --state s":   {"typo.toml, line 4", `"memroy"`, `"memory"`},
		"skerry serve --config absent.toml --state s": {"absent.toml"},
	} {
		c.Host("n1").Refuses(script, phrases...)
		if r := c.Host("n1").Run(script); strings.Count(r.Stderr, "\n") != 1 || r.Stdout != "" {
			t.Errorf("%s: want one line of error, got %s", script, r)
		}
	}
}
