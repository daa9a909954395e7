//go:build long

package integration

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"skerry/integration/lab"
	"skerry/internal/testneed"
)

// installApptainer returns the path of conda-forge's, in a place where every user can run it.
func installApptainer(t *testing.T) string {
	testneed.Programs(t, "micromamba", "docker-registry", "busybox", "curl")
	prefix := "/tmp/skerry-test-apptainer"
	if _, err := os.Stat(prefix + "/complete"); err != nil {
		runTool(t, "/", "sh", "-ec", `rm -rf $0
			micromamba create -y -q -p $0 --override-channels -c conda-forge apptainer
			touch $0/complete`, prefix)
	}
	return filepath.Join(prefix, "bin", "apptainer")
}

const (
	// usualFUSE gives a host the /dev/fuse of a common distribution, whatever this machine's is like.
	usualFUSE = "mkdir /run/fuse; mount -t tmpfs tmpfs /run/fuse; mknod -m 666 /run/fuse/dev c 10 229; " +
		"mount --bind /run/fuse/dev /dev/fuse"

	// makeRoot makes an image's files from Debian's busybox-static.
	makeRoot = `mkdir -p root/{bin,etc,tmp,root,workspace}; cp "$(command -v busybox)" root/bin
for name in $(busybox --list); do [ -e root/bin/$name ] || ln -s busybox root/bin/$name; done
echo root:x:0:0::/root:/bin/sh >root/etc/passwd; echo root:x:0: >root/etc/group; echo 0 >root/version`

	registryConfig = `version: 0.1
storage: {filesystem: {rootdirectory: /var/tmp/registry}}
http: {addr: ":5000"}
`

	// pushScript is `push TAG VERSION`, which puts the directory root in the registry on this host's loopback.
	pushScript = `#!/bin/bash -e
api=http://127.0.0.1:5000/v2/lab/box
blob() {
	digest=sha256:$(sha256sum <$1 | cut -c-64)
	url=$(curl -fsS -X POST -o /dev/null -w '%header{location}' $api/blobs/uploads/)
	curl -fsS -X PUT --data-binary @$1 -H Content-Type:application/octet-stream "$url&digest=$digest"
	echo "{\"mediaType\": \"application/vnd.oci.image.$2\", \"digest\": \"$digest\", \"size\": $(stat -c %s $1)}"
}
echo $2 >root/version
tar -C root --owner=0 --group=0 -cf layer .
cat >config <<END
{"architecture": "$(dpkg --print-architecture)", "os": "linux",
 "rootfs": {"type": "layers", "diff_ids": ["sha256:$(sha256sum <layer | cut -c-64)"]},
 "config": {"Env": ["PATH=/bin", "A=image", "B=image"], "WorkingDir": "/workspace", "Entrypoint": ["false"]}}
END
type=application/vnd.oci.image.manifest.v1+json
curl -fsS -X PUT -H Content-Type:$type $api/manifests/$1 -d "{\"schemaVersion\": 2, \"mediaType\": \"$type\",
	\"config\": $(blob config config.v1+json), \"layers\": [$(blob layer layer.v1.tar)]}"
`
)

// startWithApptainer makes two nodes with the runtime, and a registry on n1 whose log is work/registry.log.
func startWithApptainer(t *testing.T, apptainer string, options lab.Options) *lab.Cluster {
	options.Hosts = lab.Names(2)
	options.Unstarted = true
	c := lab.Start(t, options)
	c.Env = append([]string{"APPTAINER_NO_HTTPS=true"}, oversubscribedMPI...)
	for _, h := range c.Hosts() {
		h.Must(usualFUSE + "; mkdir /var/tmp/bin; ln -s " + apptainer + " /var/tmp/bin")
		h.Must("mkdir /dev/shm/gpus; mount -t tmpfs tmpfs /dev/shm/gpus; " +
			"for i in 0 1; do mknod -m 666 /dev/shm/gpus/$i c 60 $i; done")
	}
	c.Write("work/registry.yml", registryConfig)
	c.Write("bin/push", pushScript)
	n1 := c.Host("n1")
	n1.Must(makeRoot + "\ndocker-registry serve registry.yml &>registry.log & echo $! >registry.pid")
	n1.Becomes("curl -fs http://127.0.0.1:5000/v2/", "{}")
	n1.Must("push latest 1")
	startWithOwnPrograms(c, "n1", "n2")
	c.AwaitIdle()
	return c
}

func TestContainersWithApptainer(t *testing.T) {
	apptainer := installApptainer(t)
	c := startWithApptainer(t, apptainer, lab.Options{
		CPUs:  50,
		Nodes: `gpus = ["a100:/dev/shm/gpus/0", "a100:/dev/shm/gpus/1"]`,
	})
	c.Host("n1").Must(filepath.Dir(apptainer) + "/mksquashfs root plain.sqsh -quiet -no-progress")
	for _, part := range []struct {
		name  string
		check func(*testing.T, *lab.Cluster, *lab.Host)
	}{
		{"pulls", checkPulls},
		{"options", checkContainerOptions},
		{"scripts", checkScriptsInImages},
		{"signals", checkSignalsInContainers},
		{"limits", checkLimitsInContainers},
		{"failures", checkBadImages},
		{"MPI", checkMPIInContainers},
		{"other commands", checkOtherCommandsWithImages},
		{"a restart", checkContainersAcrossRestarts},
		{"an array", checkArrayPullsOnce},
		{"no FUSE", checkWithoutFUSE},
	} {
		t.Run(part.name, func(t *testing.T) {
			h := c.Host("n1").In(t).As(nobody)
			part.check(t, c, h)
			h.Becomes("squeue -h; sinfo -h -o %T", "idle")
		})
	}
	for _, h := range c.Hosts() {
		for _, pid := range h.Processes() {
			status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // It may have exited.
			if strings.Contains(string(status), "\t65534\t") {
				t.Errorf("a process of the user's remains on %s:\n%.200s", h.Name, status)
			}
		}
	}
}

// These options name the registry's image, from any host and from n1 itself.
const (
	box         = " --container-image=n1:5000#lab/box "
	loopbackBox = " -w n1 --container-image=docker://127.0.0.1:5000/lab/box:latest "
)

// countPulls prints how many blobs the registry has sent.
const countPulls = `grep -c '"GET /v2/lab/box/blobs/' registry.log || true`

func checkPulls(t *testing.T, c *lab.Cluster, h *lab.Host) {
	h.Says("srun"+loopbackBox+"cat /version 2>&1", "pulling docker://127.0.0.1:5000/lab/box:latest\n1")
	pulled := h.Must(countPulls)
	h.Prints("srun"+loopbackBox+"cat /version 2>&1", "1")
	h.Prints(countPulls, pulled)

	earlier := h.Submit("-o earlier --container-mounts=." + loopbackBox +
		`--wrap 'cd $SLURM_SUBMIT_DIR; touch started; until [ -e pushed ]; do sleep .1; done; srun cat /version'`)
	h.Becomes("ls started", "started")
	c.Host("n1").In(t).Must("push latest 2")
	h.Prints("srun"+loopbackBox+"cat /version; touch pushed", "2")
	h.Reaches(earlier, "COMPLETED")
	h.Prints("cat earlier", "1")
	h.Prints("find .cache -type f -size +1k -printf '%u\\n'", "nobody\nnobody")

	// A job can be cancelled while the registry keeps it waiting, and while it waits for another's pull.
	root := c.Host("n1").In(t)
	root.Must("kill -STOP $(<registry.pid)")
	defer root.Must("kill -CONT $(<registry.pid)")
	stuck := h.Submit("-a 1-2 -o stuck" + box + "--wrap true")
	h.ComesToSay("cat stuck", "pulling")
	h.Must("scancel " + stuck)
	h.Reaches(stuck, "CANCELLED")
	h.Becomes("squeue -h", "")
}

func checkContainerOptions(t *testing.T, c *lab.Cluster, h *lab.Host) {
	h.Prints("A=mine B=mine C=mine srun"+box+"--container-env=B,D=given sh -c 'echo $A $B $C $D $PWD $(id -u)'",
		"image mine mine given /workspace 65534")
	h.Prints("mkdir 'da ta'; srun"+box+"--container-mounts='./da ta:/rw,./da ta:/ro:ro' --container-workdir=/rw "+
		"sh -c 'echo x >f; touch /ro/g /g 2>&1 | grep -c Read-only; touch $SLURM_TMPDIR/f'; cat 'da ta/f'", "2\nx")
	// These are where the job's own directories lie.
	h.Prints("mkdir mine; sbatch -QW -o out"+box+"--container-mounts=./mine:/tmp,./mine:/var/tmp,./mine:/run "+
		"--wrap 'touch /tmp/f $SLURM_TMPDIR/f; srun echo ran'; cat out; ls mine/f", "ran\nmine/f")
	const home = "mkdir -p /run/fuse/home/deep; HOME=/run/fuse/home srun -w n1 --container-image=./root "
	h.Prints(home+"sh -c 'ls $HOME || echo none'", "none")
	h.Prints(home+"--container-mount-home sh -c 'ls $HOME'", "deep")
	h.Prints(home+"--container-mount-home --container-remap-root sh -c 'id -u; ls /root'", "0\ndeep")
	h.Prints("srun --container-image=plain.sqsh sh -c 'cat /version; pwd'", "1\n/")
	h.Prints(`srun --container-image=$(find $PWD/.cache -name '*.sif' | head -1) sh -c 'echo $A'`, "image")
	h.Prints(`salloc -Q -w n2 sh -ec 'srun`+box+`--container-name=c --container-writable --container-remap-root \
		sh -c "echo kept >/bin/note"; srun --container-name=c cat /bin/note; srun`+box+`test ! -e /bin/note'`, "kept")
	h.Prints(`printf '0 cat /version\n1 pwd\n' >tasks; srun -n2 --multi-prog`+box+"tasks | sort", "/workspace\n2")
	h.Prints(`cp -a root enroot; echo 'cd "/bin" && unset OLDPWD || exit 1' >enroot/etc/rc
		echo A=enroot >enroot/etc/environment; A=mine srun --container-image=./enroot sh -c 'echo $A $PWD'`,
		"enroot /bin")
	h.Prints(`mkdir hooks; printf '#!/bin/sh\necho export SEEN=$A\n' >hooks/before
		printf '#!/bin/sh\necho $A >/hooks/ended\n' >hooks/after; chmod +x hooks/*
		srun`+box+`--container-mounts=./hooks:/hooks --task-prolog=/hooks/before --task-epilog=/hooks/after \
		sh -c 'echo $SEEN'; cat hooks/ended`, "image\nimage")
	const mounts = "--container-mounts=$(seq -s, -f ./root:/m/%%g %d) "
	h.Prints("srun"+box+fmt.Sprintf(mounts, 256)+"ls /m | wc -l", "256")
	h.Refuses("srun"+box+fmt.Sprintf(mounts, 257)+"true", "256 items")
	c.Host("n1").In(t).Prints("srun --container-image=./plain.sqsh id -u", "0")
}

func checkScriptsInImages(_ *testing.T, c *lab.Cluster, h *lab.Host) {
	c.Write("work/train.sh", `#!/bin/sh
#SBATCH -N2 -o train.out
#SBATCH --container-image=n1:5000\#lab/box
#SBATCH --container-mounts=./results:/results
cd /results
export A=script
srun sh -c 'echo $(hostname) $(cat /version) $A $PWD' | sort
srun -o rank.%t hostname
srun -N1 -o one echo all
squeue -h -j $SLURM_JOB_ID -o %T
[ -n "$SLURM_RESTART_COUNT" ] || { scontrol requeue $SLURM_JOB_ID; sleep 100; }
`)
	id := h.Must("mkdir results; sbatch --parsable train.sh")
	h.Reaches(id, "COMPLETED")
	const once = "n1 2 script /results\nn2 2 script /results\nRUNNING"
	h.Prints("grep -v '^slurmstepd\\|^skerry' train.out", once+"\n"+once)
	h.Prints("cat results/* | uniq", "all\nn1\nn2")

	c.Write("work/ranks.pbs", `#!/bin/sh
#PBS -l nodes=2:ppn=2 -j oe -o ranks.out
#SBATCH --container-image=n1:5000\#lab/box
echo $(cat /version $PBS_NODEFILE) $PBS_NP
`)
	h.Prints("qsub -z -W block=true ranks.pbs; grep -v ^skerry ranks.out", "2 n1 n1 n2 n2 4")
}

func checkSignalsInContainers(t *testing.T, c *lab.Cluster, h *lab.Host) {
	// The handler reads a file of the image, which has to be there still.
	c.Write("work/trap.sh", `#!/bin/sh
trap 'echo USR1' USR1
trap 'sleep .3; echo TERM $(cat /version); exit 7' TERM
echo ready $((SLURM_TASK_PID - $$))
while :; do sleep 100 & wait; done
`)
	id := h.Submit("-o trap.out" + box + "trap.sh")
	const said = "grep -v '^slurmstepd\\|^skerry' trap.out"
	h.Becomes(said, "ready 0")
	h.Must("scancel -b -s USR1 " + id)
	h.Becomes(said, "ready 0\nUSR1")
	root := c.Host("n1").In(t)
	root.Must("scontrol suspend " + id)
	h.Reaches(id, "SUSPENDED")
	root.Must("scontrol resume " + id)
	h.Must("scancel " + id)
	h.Becomes("sacct -nP -o ExitCode -j "+id+".batch", "7:0")
	h.Prints(said, "ready 0\nUSR1\nTERM 2")
	h.Prints("srun"+box+"sh -c 'exit 255' || echo $?; srun"+box+"sh -c 'kill -ABRT $$' || echo $?", "255\n134")

	shell := openScreen(t, h)
	shell.typeAndExpect("srun --pty"+box+"sh\n", "/workspace")
	shell.typeAndExpect("stty size; echo $((6*7)); sleep 100\n", "24 200", "42")
	shell.typeAndExpect("\x03", "^C")
	shell.typeAndExpect("echo v$(cat /version); exit\n", "v2")
}

func checkLimitsInContainers(_ *testing.T, _ *lab.Cluster, h *lab.Host) {
	h.Prints("srun -G1"+box+
		`sh -c 'cat /dev/shm/gpus/? 2>&1 | grep -c "No such device"; echo $CUDA_VISIBLE_DEVICES'`, "1\n0")
	h.Says("srun"+box+"cat /proc/self/cgroup", "step_0")
	id := h.Submit("--mem=200M" + box + "--wrap 'head -c 1000000000 /dev/zero | tail'")
	h.Reaches(id, "OUT_OF_MEMORY")
	h.Says("sacct -nP -o MaxRSS --units=M -j "+id+".batch | awk '{print ($1 + 0 > 100)}'", "1")
}

func checkBadImages(_ *testing.T, _ *lab.Cluster, h *lab.Host) {
	h.Must("echo junk >junk.sif")
	for options, phrase := range map[string]string{
		"--container-image=n1:5000#lab/box:none":  "manifest unknown",
		"--container-image=./junk.sif":            "image format not recognized",
		"--container-image=./none.sqsh":           "correct --container-image",
		box + "--container-mounts=/none:/a":       "correct --container-mounts",
		box + "--container-workdir=/none":         "--container-workdir",
		box + "--export=APPTAINER_CACHEDIR=/none": "cannot be kept in /none",
	} {
		id := h.Submit(options + " --wrap true")
		h.Reaches(id, "FAILED")
		h.Says("skerry why "+id, phrase)
	}
	id := h.Submit("--wrap 'srun --container-image=./junk.sif true'")
	h.Reaches(id, "FAILED")
	h.Says("skerry why "+id, "image format not recognized")
	h.Refuses("srun"+box+"bash", "in its container", `"bash" was not found`)
}

// The image borrows the machine's /usr, which has Debian's MPI libraries.
func checkMPIInContainers(t *testing.T, c *lab.Cluster, h *lab.Host) {
	testneed.Programs(t, "mpicc.openmpi", "mpicc.mpich")
	runTool(t, ".", "mpi/setup", c.Path("bin"), cached(t, "mpi"), "openmpi4", "mpich4")
	h.Must("mkdir debian; ln -s usr/{bin,lib,lib64} debian")
	for _, library := range []string{"openmpi4", "mpich4"} {
		ring := " --container-image=./debian --container-mounts=/usr,/etc,../bin:/opt /opt/ring-" + library + " | sort"
		h.Prints("srun -w n1 -N1 -n2"+ring, ringOutput("n1", "n1"))
		// The hosts share a kernel, so UCX takes them for one machine, and would look into the other container.
		h.Prints("UCX_TLS=sysv,self srun -N2 -n4"+ring, ringOutput("n1", "n1", "n2", "n2"))
	}
	h.Prints("srun -n2 -N1"+box+"readlink /proc/self/ns/user | uniq | wc -l", "1")
}

func checkOtherCommandsWithImages(t *testing.T, _ *lab.Cluster, h *lab.Host) {
	id := h.Must("sbatch --parsable -W -o again" + box + "--container-mounts=./root:/a " +
		"--wrap 'sbcast /version $SLURM_TMPDIR/copy; cat $SLURM_TMPDIR/copy /?/version'")
	h.Prints("skerry rerun "+id+" -QW --container-mounts=./root:/b; cat again", "2\n2\n2")

	shell := openScreen(t, h)
	shell.typeAndExpect("skerry shell -J box --container-remap-root"+box+"\n", "/workspace")
	shell.typeAndExpect("echo v$(cat /version)-$(id -u)\n", "v2-0")
	other := openScreen(t, h)
	other.typeAndExpect("skerry attach box\n", "v2-0")
	other.typeAndExpect("exit\n")
}

func checkContainersAcrossRestarts(_ *testing.T, c *lab.Cluster, h *lab.Host) {
	id := h.Submit("-N2 -o restart.out --container-mounts=.:/work --container-workdir=/work" + box +
		"--wrap 'touch waiting; until [ -e restarted ]; do sleep .1; done; srun cat /version'")
	h.Becomes("ls waiting", "waiting")
	for _, name := range lab.Names(2) {
		c.Signal(name, syscall.SIGKILL)
		startWithOwnPrograms(c, name)
	}
	h.Must("touch restarted")
	h.Reaches(id, "COMPLETED")
	h.Prints("tail -2 restart.out", "2\n2")
}

func checkArrayPullsOnce(t *testing.T, c *lab.Cluster, h *lab.Host) {
	c.Host("n1").In(t).Must("push sweep 3")
	before := h.Must(countPulls)
	id := h.Submit("-a 1-100 -o sweep.%a --container-image=n1:5000#lab/box:sweep " +
		"--wrap 'echo $(hostname) $(cat /version)'")
	for done := 10; done <= 100; done += 10 { // Each wait has its own timeout.
		h.Becomes(fmt.Sprintf("echo $(( $(sacct -XnP -o State -j %s | grep -c COMPLETED) >= %d ))", id, done), "1")
	}
	h.Prints("cat sweep.* | sort -u", "n1 3\nn2 3\nskerry: pulling docker://n1:5000/lab/box:sweep")
	h.Prints("cat sweep.* | grep -c pulling", "1")
	h.Prints(`echo $(( $(`+countPulls+`) - `+before+` ))`, "2") // They are the layer and the config.
}

func checkWithoutFUSE(t *testing.T, c *lab.Cluster, h *lab.Host) {
	c.Host("n2").In(t).Must("chmod 600 /run/fuse/dev")
	h.Prints("salloc -Q -w n2 sh -ec 'for i in 1 2; do srun"+box+"sh -c \"cat /version; pwd\"; done'",
		"2\n/workspace\n2\n/workspace")
}

func TestNoReleaseRunsAJobOutsideItsImage(t *testing.T) {
	apptainer := installApptainer(t)
	released := lab.Released(t)
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	root := c.Host("n1")
	root.Must(makeRoot + "; mkdir /var/tmp/bin; ln -s " + apptainer + " /var/tmp/bin")
	c.StartDaemonAs([]string{released}, "n1")
	c.AwaitIdle()
	h := root.As(nobody)
	const inImage = " --container-image=./root "
	old := h.Submit("--wrap 'touch started; gate done'")
	h.Becomes("ls started", "started")
	h.Refuses("sbatch"+inImage+"--wrap 'touch outside'", "newer skerry")
	h.Refuses("srun --jobid="+old+inImage+"touch outside", "newer skerry")

	c.Signal("n1", syscall.SIGTERM)
	startWithOwnPrograms(c, "n1")
	h.Becomes("srun"+inImage+"cat /version", "0")
	h.Refuses("srun --jobid="+old+inImage+"touch outside", "began under an older skerry")

	// An srun that knows of no containers still starts its tasks in its job's.
	id := h.Submit(inImage + "--wrap 'sleep 100'")
	h.Reaches(id, "RUNNING")
	root.Prints(released+" srun --jobid="+id+" cat /version", "0")
	h.Must("touch done; scancel " + id + "; test ! -e outside")
	h.Reaches(old, "COMPLETED")
}

func TestASandboxRunsContainersWithoutRoot(t *testing.T) {
	apptainer := installApptainer(t)
	c := lab.Start(t, lab.Options{Hosts: lab.Names(1), Unstarted: true})
	c.Host("n1").Must(makeRoot + "; ln -s " + apptainer + " ../bin")
	h := c.Host("n1").As(nobody)
	h.Prints("skerry sandbox --nodes 2 -- srun -N2 --container-image=./root cat /version", "0\n0")
}
