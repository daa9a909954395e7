# shellcheck shell=bash
# What the scripts of this directory share. They change the machine, so they run only in the virtual one.
# shellcheck source=integration/vm/guest.sh
source "$(dirname "${BASH_SOURCE[0]}")/../vm/guest.sh"
if [[ $(uname -n) != cgroup2-vm ]]; then
	echo "run this with integration/vm/cgroup2-vm --systemd --hide /usr/local" >&2
	exit 2
fi
trap 'echo "failed at line $LINENO: $BASH_COMMAND"; journalctl -q -n 20 -u skerry' ERR
export PATH=/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin
# The guest starts with the host's files, which may include a skerry or a Slurm.
if [[ ! -e /var/cleared ]]; then
	rm -rf /etc/skerry /var/lib/skerry
	rm -f /usr/bin/{skerry,sbatch,srun,salloc,sbcast,squeue,sinfo,sacct,sstat,scancel,scontrol,sacctmgr}
	rm -f /usr/bin/{sattach,sprio,sshare,sreport,seff,sdiag}
	touch /var/cleared
fi
cd /disk

as_user() { setpriv --reuid 65534 --regid 65534 --clear-groups "$@"; }

# start_job NAME: a job that, once NAME.go exists, runs a step and exits with 7. Sets job and pid.
start_job() {
	job=$(as_user sbatch --parsable --mem=100M -o "$1.out" --wrap "echo \$\$ >$1.pid; until test -e $1.go; do sleep 1; done; srun echo stepped; exit 7")
	eventually test -s "$1.pid"
	pid=$(<"$1.pid")
}

# still_limited: that job's process lives, in a scope, under its memory limit.
still_limited() {
	local cgroup
	cgroup=$(cut -d: -f3 "/proc/$pid/cgroup")
	[[ $cgroup == *.scope/*/job_$job/* && $(<"/sys/fs/cgroup${cgroup%/*}/memory.max") == $((100 << 20)) ]]
}

recorded() { [[ $(sacct -XnP -o State,ExitCode -j "$job") == "FAILED|7:0" ]]; }

# finish_job NAME
finish_job() {
	touch "$1.go"
	eventually recorded
	[[ $(<"$1.out") == stepped ]]
}

no_units() { [[ -z $(systemctl list-units --all --no-legend 'skerry*') ]]; }

# logind_removes BOOLEAN: whether a logout deletes the user's shared memory.
logind_removes() {
	[[ $(busctl get-property org.freedesktop.login1 /org/freedesktop/login1 org.freedesktop.login1.Manager RemoveIPC) == "b $1" ]]
}

# log_in_and_out: logind starts and stops tracking the user, as it does at a first login and a last logout.
log_in_and_out() {
	loginctl enable-linger 4001
	loginctl disable-linger 4001
	eventually sh -c '! loginctl show-user 4001 >/dev/null 2>&1'
}
