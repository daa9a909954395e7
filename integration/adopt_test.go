package integration

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// sshdSetUp gives the host's own mount namespace two users and a PAM stack, and starts sshd on its own loopback.
// The stack has the manual's lines, from the file pam, and pam_permit stands for Debian's common-account after them.
// eve is in Debian's group sudo.
const sshdSetUp = `
{ cat /etc/passwd; echo "ann:*:4001:4001::$PWD:/bin/sh"; } >../etc/passwd
echo "eve:*:4002:$(getent group sudo | cut -d: -f3)::$PWD:/bin/sh" >>../etc/passwd
mount --bind ../etc/passwd /etc/passwd
mount -t tmpfs -o mode=755 tmpfs /etc/pam.d
cat >/etc/pam.d/sshd <<END
auth    required pam_deny.so
$(sed "s|/usr/local/bin/skerry|$(command -v skerry)|" pam)
account required pam_permit.so
END
ssh-keygen -q -t ed25519 -N '' -f ../etc/host-key
ssh-keygen -q -t ed25519 -N '' -f ../etc/user-key
echo "127.0.0.1 $(<../etc/host-key.pub)" >../etc/known-hosts
mkdir /run/sshd
"$(command -v sshd)" -f /dev/null -E "$PWD/../log/sshd.log" -o ListenAddress=127.0.0.1 ` +
	`-o HostKey="$PWD/../etc/host-key" -o UsePAM=yes \
	-o AuthorizedKeysFile="$PWD/../etc/user-key.pub" -o StrictModes=no -o PasswordAuthentication=no ` +
	`-o KbdInteractiveAuthentication=no`

func TestSSHLoginJoinsItsUsersNewestJob(t *testing.T) {
	t.Parallel()
	testneed.Programs(t, "ssh", "ssh-keygen")
	if _, err := exec.LookPath("/usr/sbin/sshd"); err != nil {
		testneed.Lacks(t, "the program sshd")
	}
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1)})
	n1 := c.Host("n1")
	ann := c.Host("n1").As(4001)
	c.Write("work/pam", recipe(t, "ssh.md", "pam", "account")+recipe(t, "ssh.md", "pam", "session"))
	n1.Must(sshdSetUp)
	const ssh = "ssh -F /dev/null -o BatchMode=yes -o KexAlgorithms=curve25519-sha256 " +
		"-o UserKnownHostsFile=../etc/known-hosts -i ../etc/user-key "
	n1.Becomes(ssh+"root@127.0.0.1 'grep -c job_ /proc/self/cgroup || true'", "0")
	n1.Refuses(ssh+"ann@127.0.0.1 true",
		"skerry: error: you have no job running on n1; start one with salloc or sbatch first")
	n1.Prints(ssh+"eve@127.0.0.1 id -gn", "sudo")

	older := ann.Submit("--wrap 'sleep 1000'")
	ann.Reaches(older, "RUNNING")
	newer := ann.Submit("-c1 --mem=60M --wrap 'touch started; gate go'")
	ann.Must("gate started")
	n1.Says(ssh+"ann@127.0.0.1 'cat /proc/self/cgroup; echo cpus=$(nproc)'", "/job_"+newer+"/step_extern", "cpus=1")
	n1.Prints(ssh+"ann@127.0.0.1 '"+fillMemory(40)+" && echo fits; setsid -f sleep 1000 >/dev/null 2>&1'", "fits")
	n1.Refuses(ssh + "ann@127.0.0.1 '" + fillMemory(100) + "'")

	// The job's end takes the login and all that it left.
	if r := n1.Run(ssh + "ann@127.0.0.1 'touch go; sleep 1000'"); r.Status <= 0 {
		t.Errorf("the login outlived its job: %s", r)
	}
	ann.Reaches(newer, "COMPLETED")
	ann.Says("skerry why "+newer, "Step extern of job "+newer+" ran out of memory")
	n1.Says(ssh+"ann@127.0.0.1 cat /proc/self/cgroup", "/job_"+older+"/step_extern")

	ann.Refuses("PAM_USER=ann PAM_TYPE=open_session skerry adopt", "only root")
	n1.Refuses("PAM_USER=ann PAM_TYPE=auth skerry adopt", "account and session")
	n1.Refuses("skerry adopt", "pam_exec")
	n1.Must("PAM_USER=nobody PAM_TYPE=open_session skerry adopt")
	const noDaemon = "SKERRY_SOCKET=absent PAM_TYPE=open_session "
	n1.Must(noDaemon + "PAM_USER=ann skerry adopt")
	n1.Must(noDaemon + "PAM_USER=root skerry adopt --require-job")
	n1.Refuses(noDaemon+"PAM_USER=ann skerry adopt --require-job", "no skerry daemon answers")
	for _, dir := range c.Cgroups() {
		if _, err := os.Stat(dir); err == nil && strings.Contains(dir, "/job_"+newer) {
			t.Errorf("%s remains", dir)
		}
	}
}
