package integration

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/wire"
	"skerry/job"
	"skerry/node/api"
	"skerry/node/config"
	"skerry/node/protocol"
)

// The group 0 is called root everywhere, and makes its members admins without making them root.
const rootGroupAdmins = `admins = "root"`

func TestOnlyOwnersAndAdminsTouchAJob(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Top: rootGroupAdmins})
	ann := c.Host("n1").As(4001)
	bob := c.Host("n2").As(4002)
	admin := c.Host("n2").As(4003, 0)
	ann.Must("mkdir -m 700 home")
	id := ann.Must(`cd home; TOKEN=hush-env sbatch --parsable -w n1 -o out --wrap 'echo hush-output; ` +
		`srun gate go hush-argument' `)
	held := ann.Must(`cd home; sbatch --parsable -H --wrap 'echo hush-script'`)
	failed := ann.Must(`cd home; sbatch --parsable --wrap 'srun true hush-step; exit 1'`)
	ann.Becomes("squeue -hs -o %i -j "+id+" | grep -cx "+id+".0", "1")
	ann.Reaches(failed, "FAILED")

	t.Run("changes", func(t *testing.T) {
		for _, command := range []string{
			"scancel $J", "scancel $J.0", "scancel -s USR1 $J", "scancel -b -s KILL $J", "scontrol requeue $J",
			"scontrol suspend $J",
			"scontrol update JobId=$J TimeLimit=1", "scontrol release $H", "scontrol update JobId=$H StdOut=/tmp/out",
			"scontrol hold $H",
			"srun --jobid $J --overlap touch entered", "skerry logs $J", "scontrol write batch_script $H -",
			"scontrol update NodeName=n1 State=DRAIN Reason=mine", "scontrol delete NodeName=n1", "skerry reload",
			"skerry backup saved",
			"scontrol create reservation Nodes=n1 Users=4002 StartTime=now Duration=10", "sbatch --nice=-5 --wrap true",
		} {
			bob.In(t).Refuses("J="+id+" H="+held+" USER=root LOGNAME=root; export USER LOGNAME; "+command, "denied")
		}
		bob.In(t).Run("scancel -u 4001; scancel -t PENDING; scancel -n wrap")
		bob.In(t).Prints("squeue -h -S i -o '%T %l'; test ! -e entered", "RUNNING UNLIMITED\nPENDING UNLIMITED")
	})
	t.Run("private parts", func(t *testing.T) {
		everything := fmt.Sprintf(`for j in %s %s %s; do scontrol -dd show job $j; scontrol show step $j; `+
			`sacct -P -o ALL -j $j; sstat -a -j $j
			squeue -t all -o %%all -j $j; squeue -s -j $j; skerry show $j; skerry show --json $j; `+
			`skerry why --json $j; done 2>&1 || true`, id, held, failed)
		for _, phrase := range []string{"hush-argument", "hush-script", "hush-step"} {
			admin.In(t).Says("set +e; "+everything, phrase)
		}
		bob.In(t).Prints("set +e; ("+everything+") | grep hush || true", "")
		bob.In(t).Prints("grep -rsl hush ../state ../log /tmp/skerry."+c.Name+".* || true", "")
	})
	t.Run("a request cannot say who sends it", func(t *testing.T) {
		forgeAs := func(sender *lab.Host, op string, body any) {
			call := protocol.Call{
				Request: api.Request{Format: api.Format, Op: op, ID: rand.Text(), Body: wire.Marshal(body)},
				User:    job.User{Name: "root", GroupNames: []string{"root"}},
				Root:    true,
			}
			var frame strings.Builder
			if err := wire.Write(&frame, call); err != nil {
				t.Fatal(err)
			}
			c.Write("work/frame", frame.String())
			sender.In(t).Says("perl -MIO::Socket::UNIX -0777 -ne '$s = IO::Socket::UNIX->new(Peer => \""+
				api.DefaultSocket+"\"); print $s $_; print <$s>' frame", "denied")
		}
		forge := func(op string, body any) { forgeAs(bob, op, body) }
		var run job.Run
		if _, err := fmt.Sscan(id, &run.Job); err != nil {
			t.Fatal(err)
		}
		forge(string(api.UpdateNodes), api.NodeUpdate{Names: []string{"n1"}, Verb: api.DownNode, Reason: "forged"})
		forge(string(api.Attach), api.Attachment{StepOf: api.StepOf{Run: run}, Node: "n1"})
		for _, sender := range []*lab.Host{bob, admin} {
			forgeAs(sender, string(api.Watch), api.Attachment{StepOf: api.StepOf{Run: run}, Node: "n1"})
		}
		forge(string(api.Adopt), api.Adoption{UID: 4001, PID: 1 << 30})
		forge(string(api.Release), api.Released{Job: run.Job})
		forge(string(protocol.Configure), config.Default().Settings)
	})
	t.Run("admins", func(t *testing.T) {
		admin.In(t).Says("skerry logs "+id+"; scontrol write batch_script "+held+" -", "hush-output", "hush-script")
		admin.In(t).Prints("srun --jobid "+id+" --overlap id -u", "4001")
		admin.In(t).Must("scontrol update NodeName=n2 State=DRAIN Reason=test; skerry reload; scancel " + id)
		admin.In(t).Reaches(id, "CANCELLED")
	})
}

func TestAWrongSecretLearnsAndChangesNothing(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2)})
	n1 := c.Host("n1")
	n1.Submit("-H --wrap true")
	otherSecret := fmt.Sprintf("secret = %q", config.NewSecret())
	wrong := regexp.MustCompile(`secret = .*`).ReplaceAllLiteralString(c.Read("etc/skerry.toml"), otherSecret)
	c.Write("etc/wrong.toml", wrong)
	outsider := c.AddHost("outsider")
	serve := "skerry serve --config ../etc/wrong.toml --state ../state/outsider"
	outsider.Refuses(serve, "other users can read", "chmod 600")
	outsider.Refuses("chmod 600 ../etc/wrong.toml; chown 4001 ../etc/wrong.toml; "+serve, "chown 0")
	outsider.Must("chown 0 ../etc/wrong.toml")

	// It claims the name of a member, which would turn one of the two away if it were heard.
	c.StartDaemon("outsider", "--config", c.Path("etc/wrong.toml"), "--name", "n2")
	outsider.ComesToSay("skerry status", "n1", "different secret", "none known yet")
	outsider.Prints("grep -c cluster ../state/outsider/node.json || true", "0")
	n1.Prints("sinfo -hN -o '%N %T'; srun -w n2 hostname", "n1 idle\nn2 idle\nn2")

	// To change the secret is to stop every daemon and start it with the new one.
	id := n1.Submit("-N2 --wrap 'touch began; gate go; srun true'")
	n1.Becomes("ls began", "began")
	for _, name := range []string{"outsider", "n1", "n2"} {
		c.Signal(name, syscall.SIGTERM)
	}
	for _, name := range lab.Names(2) {
		c.StartDaemon(name, "--config", c.Path("etc/wrong.toml"))
	}
	n1.Must("touch go")
	n1.Reaches(id, "COMPLETED")
}

func TestRootLendsAUserNothing(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	ann := n1.As(4001)
	c.Write("bin/hook", "#!/bin/sh\nenv >>"+c.Path("work/hook.env")+"\n")
	c.Configure(lab.Options{Nodes: fmt.Sprintf("prolog = %q\nepilog = %[1]q", c.Path("bin/hook"))})
	n1.Must("skerry reload; mkdir -m 700 vault; echo treasure >vault/file")

	t.Run("links", func(t *testing.T) {
		ann := ann.In(t)
		ann.Must("ln -s $PWD/vault/file link")
		for _, options := range []string{
			"-o link --wrap 'echo lost'",
			"-i link -o copy --wrap cat",
			"-o vault/new --wrap true",
			"-o copy --wrap 'srun -o link echo lost'",
			"-D vault -o $PWD/copy --wrap 'cat file'",
		} {
			ann.Reaches(ann.Submit(options), "FAILED")
		}
		swapped := ann.Submit("-W -o swapped --wrap 'ln -s $PWD/vault $SLURM_TMPDIR/inner; " +
			"ln -sf $PWD/vault/file swapped'")
		ann.Refuses("skerry logs "+swapped, "permission denied")
		n1.In(t).Refuses("skerry logs "+swapped, "permission denied")
		ann.Submit("-W -o /dev/null --wrap 'rmdir $SLURM_TMPDIR; ln -s $PWD/vault $SLURM_TMPDIR'")
		ann.Becomes("squeue -h", "")
		n1.In(t).Prints("grep -r . vault; grep treasure copy || true", "vault/file:treasure")
	})
	t.Run("environment", func(t *testing.T) {
		id := ann.In(t).Must(`LD_PRELOAD=/planted.so GODEBUG=planted=1 BASH_ENV=/planted sbatch --parsable ` +
			`-o env.out --wrap 'srun sh -c "env; gate go"' 2>/dev/null`)
		ann.In(t).Becomes("grep -Ec '^(LD_PRELOAD|GODEBUG)=.*planted' env.out", "2")
		privileged := 0
		for _, pid := range n1.Processes() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have ended.
			environment, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
			if regexp.MustCompile(`(?m)^Uid:.*\t0\b`).Match(status) {
				privileged++
				if strings.Contains(string(environment), "planted") {
					t.Errorf("a process of root has the user's environment:\n%s", status)
				}
			}
		}
		if privileged < 2 {
			t.Errorf("saw %d processes of root, and want the daemon and its supervisor", privileged)
		}
		ann.In(t).Must("touch go")
		ann.In(t).Reaches(id, "COMPLETED")
		n1.In(t).Prints("grep -q epilog hook.env; grep planted hook.env || true", "")
	})
	t.Run("control characters", func(t *testing.T) {
		n1.In(t).Prints(`set +e; x=$'a\e]0;title\a\rb\nforged'; mkdir "$x"; cd "$x"
			id=$(sbatch --parsable -J "$x" --comment "$x" -A "$x" -o "$x.out" --wrap "touch ../began; `+
			`srun -J '$x' '/$x'; srun -J '$x' gate ../stop")
			bad=$(sbatch --parsable -W -D "/$x" -o /dev/null --wrap true); gate ../began
			look() {
				squeue -o %all; squeue -s; sacct -o ALL; sacct -P -o ALL; scontrol show job; scontrol show step; `+
			`scontrol show node; sinfo -R
				skerry status; skerry show $id; skerry show $bad; skerry why $id; skerry why $bad; seff $id; `+
			`sbatch -p "$x" --wrap true
			}
			scontrol update NodeName=n1 State=DRAIN "Reason=$x"
			{ look; scancel $id; while squeue -h -j $id | grep -q .; do sleep 0.05; done; look; `+
			`cat ../../log/n1.log; } >../shown 2>&1
			grep -q title ../shown || echo the names are not shown; `+
			`grep -a -e $'[\e\a\r]' -e ^forged ../shown | cat -v; true`, "")
	})
}

func TestOneUsersFloodStarvesNobody(t *testing.T) {
	t.Parallel()
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.StartDaemonAs([]string{"prlimit", "--nofile=512", "skerry"}, "n1")
	c.StartDaemon("n2")
	c.AwaitIdle()
	n1 := c.Host("n1")
	ann := n1.As(4001)
	bob := n1.As(4002)

	// More idle connections than the daemon has descriptors, to its socket and to its port.
	for name, open := range map[string]string{
		"socket": `IO::Socket::UNIX->new(Peer => "` + api.DefaultSocket + `")`,
		"port":   `IO::Socket::INET->new("127.0.0.1:7680")`,
	} {
		ann.Must(`perl -MIO::Socket -e '@idle = map { ` + open + ` or die } 1..600; open F, ">` + name + `"; ` +
			`sleep' >/dev/null 2>&1 & gate ` + name)
	}
	ann.Refuses("squeue", "connections to the daemon, which is the limit")
	n1.Prints(fmt.Sprintf("open=$(ls /proc/%d/fd | wc -l); ((open < 400)) || echo $open", c.PID("n1")), "")
	n1.As(4003).Must("for i in {1..4}; do while squeue; do :; done & done >/dev/null 2>&1")
	bob.Prints("srun -N2 hostname | sort | xargs", "n1 n2")
	c.Host("n2").As(4002).Prints("srun -N2 hostname | sort | xargs", "n1 n2")

	bob.Refuses("{ echo '#!/bin/sh'; printf '#%05000000d'; } | sbatch", "limit")
	bob.Refuses("sbatch -J $(printf %05000d) --wrap true", "4096")
	socket := fmt.Sprintf("/proc/%d/root%s", c.PID("n1"), api.DefaultSocket)
	conn, err := new(net.Dialer).DialContext(t.Context(), "unix", socket)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	var response api.Response
	_, err = conn.Write([]byte{0x7f, 0xff, 0xff, 0xff})
	answered := err == nil && wire.Read(conn, 1<<10, &response) == nil
	if !answered || !strings.Contains(fmt.Sprint(response.Error), "over the limit") {
		t.Errorf("a frame of 2 GiB gets %+v (%v), and should be refused unread", response, err)
	}
}
