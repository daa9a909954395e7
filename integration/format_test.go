package integration

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/node/api"
	"skerry/node/config"
)

var newFixture = flag.String("fixture", "", "write testdata/releases/`NAME` with this tree's binary")

// fixtureConfig is the file of a new fixture. Its secret is made anew for each test.
const fixtureConfig = `cluster = "fixture"
secret_file = "secret"
peers = "n1"
port = 7680
pretend_hardware = true
admins = "wheel"
node_timeout = "5m"
keep_ended = "1s"
kill_wait = "10s"

[islands]
east = ["n1", "n[2-3]"]
west = "n[4-9]"

[[nodes]]
names = "n[1-9]"
cpus = 8
memory = "16000M"
voter = true
smt = "threads"
exclusive_limits = "node"
swap = "0%"
features = ["avx512"]

[partitions.main]
default = true

[partitions.debug]
nodes = "n[1-2]"
default_time = "1m"
max_time = "1h"
preemptible = false

[limits]
nodes_per_job = 16

[steps]
share = "whole"
overlap = false
always_extern = false
`

// fixtureWork leaves ended and waiting jobs of each kind, and nothing of the machine that made them.
const fixtureWork = `cd /var/tmp
	submit() { env -i PATH=/usr/bin:/bin "$(command -v sbatch)" --parsable -o /dev/null "$@"; }
	submit -W -J ended -p debug -c 2 --mem 1G --wrap true
	submit -W -J failed --comment note --wrap 'exit 3' || true
	submit -W -J sweep -a 1-3 --wrap true
	first=$(submit -H -J held -t 30 -C avx512 --export ALL,WORD=kept --wrap 'echo $WORD >>results')
	submit -J later -d afterok:$first -a 4-5%1 --wrap 'echo $SLURM_ARRAY_TASK_ID >>results'`

// releaseLater undoes a recovery's hold on the jobs that their owner had not held.
const releaseLater = `scontrol release $(squeue -h -n later -o %F | paste -sd,)`

// fixtureQueries must get the same answers from every release.
const fixtureQueries = `sacct -nP -S 2020-01-01 ` +
	`-o JobID,JobName,UID,Partition,State,ExitCode,Submit,Start,End,AllocCPUS,ReqMem,NodeList
	squeue -h -S i -o '%i %j %T %r %l %f %E'
	sinfo -hN -o '%N %P %c %m %f %l %T %E'`

// startOnFixture gives a one-host lab a fixture's config file.
func startOnFixture(t *testing.T, file string) (*lab.Cluster, *lab.Host) {
	t.Helper()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	c.Name = "fixture"
	c.Write("etc/skerry.toml", file)
	c.Write("etc/secret", config.NewSecret())
	c.Host("n1").Must("chmod 600 ../etc/secret")
	return c, c.Host("n1")
}

// makeFixture is how a release leaves its fixture: go test ./integration -run FilesOfEveryRelease -fixture NAME
func makeFixture(t *testing.T, dir string) {
	t.Helper()
	c, n1 := startOnFixture(t, fixtureConfig)
	n1.Must("skerry init --config /run/founding.toml --state ../state/n1")
	c.StartDaemon("n1")
	c.AwaitIdle()
	n1.Must(fixtureWork)
	// A recovery leaves a snapshot, so the directory has both that and a log.
	n1.Must("skerry backup earlier")
	recoverOn(c, n1, "earlier")
	n1.Must(releaseLater)
	n1.Must(fixtureWork + "\nscontrol update NodeName=n1 State=DRAIN Reason=fixture")
	n1.Becomes("sinfo -h -o %T -p main", "drained")
	n1.Must("mkdir -p " + dir + "; { " + fixtureQueries + "; } >" + dir + "/answers.txt; " +
		"skerry backup " + dir + "/backup.gz")
	c.Signal("n1", syscall.SIGTERM)
	n1.Must("install -m 644 ../etc/skerry.toml " + dir + "; chmod 644 " + dir + "/backup.gz")
	n1.Must("tar -C ../state/n1 --exclude raft.aside --exclude '*.before-recovery' --exclude '*.sock' " +
		"--exclude 'runs/*.log' -czf " + dir + "/state.tar.gz .")
}

func TestTheFilesOfEveryReleaseStillOpen(t *testing.T) {
	t.Parallel()
	releases := absolute(t, "testdata/releases")
	if *newFixture != "" {
		t.Run("making", func(t *testing.T) { makeFixture(t, filepath.Join(releases, *newFixture)) })
	}
	fixtures, err := os.ReadDir(releases)
	if len(fixtures) == 0 {
		t.Fatal("there is no fixture:", err)
	}
	for _, fixture := range fixtures {
		dir := filepath.Join(releases, fixture.Name())
		for name, restore := range map[string]string{
			"data directory": "mkdir ../state/n1; tar -C ../state/n1 -xf " + dir + "/state.tar.gz",
			"backup":         "skerry recover --state ../state/n1 " + dir + "/backup.gz",
		} {
			t.Run(fixture.Name()+" "+name, func(t *testing.T) {
				file, err := os.ReadFile(dir + "/skerry.toml")
				if err != nil {
					t.Fatal(err)
				}
				c, n1 := startOnFixture(t, string(file))
				n1.Must(restore)
				c.StartDaemon("n1")
				if name == "backup" {
					n1.Becomes("squeue -h -o %r | uniq", "JobHeldUser")
					n1.Must(releaseLater)
				}
				n1.Becomes("{ "+fixtureQueries+"; } | diff "+dir+"/answers.txt -", "")
				n1.Says("skerry reload", "Nothing changed")
				n1.Must("scontrol update NodeName=n1 State=RESUME; " +
					"scontrol release $(squeue -h -n held -o %i | paste -sd,)")
				n1.Becomes("squeue -h; sort /var/tmp/results | xargs", "4 4 5 5 kept kept")
			})
		}
	}
}

func TestANewerDataDirectoryIsRefusedUntouched(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	sentinels := submitSentinels(n1)
	c.Signal("n1", syscall.SIGTERM)
	ours := c.Read("state/n1/node.json")
	c.Write("state/n1/node.json", strings.Replace(ours, `"format": `, `"format": 9`, 1))
	n1.Refuses("skerry serve --config ../etc/skerry.toml --state ../state/n1", "has format 9", "newer release")
	n1.Refuses("skerry recover --state ../state/n1", "has format 9")
	c.Write("state/n1/node.json", ours)
	c.StartDaemon("n1")
	sentinels.requireIntact(n1)

	// The frame holds the CBOR for {"format": N}.
	n1.Must(fmt.Sprintf(`printf '\0\0\0\x09\xa1\x66format\x%02x' | gzip >newer`, api.Format+1))
	n1.Refuses("skerry recover --state blank newer", "a newer release made the backup", "upgrade skerry")
}
