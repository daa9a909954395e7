package integration

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

const annUID = 4001

// recipe returns the block of a page of the manual that is in a language and holds a phrase.
func recipe(t *testing.T, name, language, phrase string) string {
	t.Helper()
	page, err := os.ReadFile("../docs/" + name)
	if err != nil {
		t.Fatal(err)
	}
	for _, block := range regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(string(page), -1) {
		if strings.Contains(block[1], phrase) {
			return block[1]
		}
	}
	t.Fatalf("%s has no block with %q", name, phrase)
	return ""
}

// startWithLogins makes a cluster of two hosts on which ann has an account, with a home and a key.
func startWithLogins(t *testing.T, beforeDaemons func(*lab.Cluster)) *lab.Cluster {
	c := lab.Start(t, lab.Options{Hosts: lab.Names(2), Unstarted: true})
	c.Host("n1").Must(fmt.Sprintf(`{ cat /etc/passwd; echo "ann:*:%d:%[1]d::$PWD:/bin/sh"; } >../etc/passwd`, annUID))
	for _, h := range c.Hosts() {
		h.Must("mount --bind ../etc/passwd /etc/passwd")
	}
	beforeDaemons(c)
	c.StartDaemons()
	c.AwaitIdle()
	return c
}

// writeSSHConfig adds to a recipe only what makes ssh quick, and keeps it from asking.
func writeSSHConfig(c *lab.Cluster, name, text string) {
	c.Write("work/"+name, text+"Host *\n  BatchMode yes\n  KexAlgorithms curve25519-sha256\n")
}

// serveScript answers each request on a port of loopback with its host's name, in HTTP.
const serveScript = `#!/usr/bin/perl
use IO::Socket::INET;
my $server = IO::Socket::INET->new(LocalAddr => "127.0.0.1:$ARGV[0]", Listen => 16) or die $!;
open my $ready, ">", "listening.$ARGV[0]";
while (my $conn = $server->accept) {
	while (<$conn>) { last if /^\r$/ }
	print $conn "HTTP/1.0 200 OK\r\n\r\n", qx(hostname);
}
`

func TestSSHAndPortsReachIntoAJob(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "ssh", "scp", "sftp", "ssh-keygen", "curl", "perl")
	if _, err := exec.LookPath("/usr/sbin/sshd"); err != nil {
		testneed.Lacks(t, "the program sshd")
	}
	c := startWithLogins(t, func(*lab.Cluster) {})
	c.Write("bin/serve", serveScript)
	writeSSHConfig(c, "config", recipe(t, "interactive.md", "sshconfig", "ProxyCommand skerry"))
	ann := c.Host("n1").As(annUID)
	ann.Must("mkdir -m 700 .ssh; ssh-keygen -q -t ed25519 -N '' -f .ssh/id_ed25519")
	id := ann.Must("FROM='the job' sbatch --parsable -J dev -w n2 -n2 --mem=100M --wrap 'serve 8888'")
	ann.Must("gate listening.8888")
	const ssh = "ssh -F config "

	t.Run("ssh", func(t *testing.T) {
		ann := ann.In(t)
		ann.Says(ssh+"dev.skerry 'hostname; echo $FROM $SLURM_JOB_ID $SLURM_NTASKS; id -u; id -g; "+
			"cat /proc/self/cgroup; srun -l hostname | sort'",
			"n2\nthe job "+id+" 2\n4001\n4001\n", "/job_"+id+"/step_0", "0: n2\n1: n2")
		ann.Says(ssh+"-tt -o StrictHostKeyChecking=yes "+id+".skerry 'stat -c owner=%U $(tty)' </dev/null", "owner=ann")
		ann.Prints(ssh+"dev.skerry exit 7 || echo $?", "7")
		ann.Must(`head -c 6M /dev/urandom >data; scp -F config data dev.skerry:/var/tmp/data
			echo get /var/tmp/data back | sftp -F config -b - dev.skerry; cmp data back; test ! -e /var/tmp/data`)
		ann.Becomes("sacct -nP -o JobName,State -j "+id+" | grep ssh | sort -u", "ssh|COMPLETED")
		ann.Refuses(ssh+"absent.skerry true", `you have no job named "absent"`)
		ann.Refuses("skerry ssh-proxy --node n1 dev", "does not run on")
		ann.Says("salloc -Q -N2 sh -c '"+ssh+`-o ProxyCommand="skerry ssh-proxy --node n2 $SLURM_JOB_ID" any.skerry `+
			`"hostname; echo \$SLURM_NNODES/\$SLURM_STEP_ID/"'`, "n2\n2//")
	})

	t.Run("an editor on a laptop", func(t *testing.T) {
		c.Host("n1").In(t).Must(`mkdir /run/sshd; ssh-keygen -q -t ed25519 -N '' -f ../etc/host-key
			/usr/sbin/sshd -f /dev/null -o HostKey="$PWD/../etc/host-key" -o StrictModes=no -o PidFile=none \
				-o AuthorizedKeysFile=.ssh/id_ed25519.pub -o SetEnv="PATH=$PATH"`)
		laptop := c.AddHost("laptop").In(t)
		laptop.Must("mount --bind ../etc/passwd /etc/passwd")
		login := "Host login\n  HostName " + c.Host("n1").Address + "\n  StrictHostKeyChecking accept-new\n"
		writeSSHConfig(c, "laptop", recipe(t, "interactive.md", "sshconfig", "ProxyCommand ssh login")+login)
		laptop = laptop.As(annUID)
		laptop.Must("install -m 600 laptop .ssh/config")
		laptop.Prints(`echo 'touch connected; gate fetched' | ssh -T -D 1080 dev.skerry sh &
			gate connected; curl -s --socks5-hostname 127.0.0.1:1080 127.0.0.1:8888; touch fetched; wait $!`, "n2")
		s := openScreen(t, laptop)
		s.typeAndExpect("ssh -t -L 8888:127.0.0.1:8888 login skerry forward dev 8888"+thenStatus, "http://")
		laptop.Prints("curl -s 127.0.0.1:8888", "n2")
		s.typeAndExpect("\x03", "status=")
		ann.In(t).Becomes("squeue -hs -o %j", "batch")
	})

	t.Run("a sandbox", func(t *testing.T) {
		ann.In(t).Says(`TMPDIR=/var/tmp skerry sandbox --nodes 2 -- sh -c 'skerry shell --detach -w n2 -J inner
			ssh -F config -tt inner.skerry "echo on=\$SLURMD_NODENAME" </dev/null'`, "on=n2")
		ann.In(t).Refuses(`TMPDIR=/var/tmp skerry sandbox --nodes 1 -- sh -c 'skerry shell --detach -J inner
			HOME=/absent ssh -F config inner.skerry true'`, "add your public key to ~/.ssh/authorized_keys")
	})

	t.Run("forward", func(t *testing.T) {
		ann := ann.In(t)
		s := openScreen(t, ann)
		s.typeAndExpect("skerry forward dev 8888"+thenStatus, "http://127.0.0.1:8888")
		ann.Prints("curl -s 127.0.0.1:8888 localhost:8888", "n2\nn2")
		c.Host("n1").In(t).As(nobody).Refuses("curl -sS 127.0.0.1:8888")
		s.typeAndExpect("", fmt.Sprint("another user, uid ", nobody))
		ann.Refuses("skerry forward dev 8888", "in use here", "--local-port")
		onNode := c.Host("n2").In(t).As(annUID)
		onNode.Refuses("skerry forward dev 8888 --local-port 8888", "runs on this machine")

		c.Host("n1").In(t).As(nobody).Submit("-w n2 -o /dev/null --wrap 'serve 6006'")
		other := openScreen(t, ann)
		other.typeAndExpect("gate listening.6006; skerry forward dev 6006 --local-port 7007\n", "127.0.0.1:7007")
		ann.Refuses("curl -sS 127.0.0.1:7007")
		other.typeAndExpect("", "port 6006 there belongs to another user")

		c.Signal("n2", syscall.SIGKILL)
		c.StartDaemon("n2")
		ann.Prints("curl -s 127.0.0.1:8888", "n2")
		ann.Must("scancel " + id)
		s.typeAndExpect("", "was cancelled", "status=0")
	})
}
