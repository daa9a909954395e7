//go:build long

package bench

import (
	"skerry/job"
	"skerry/node/history"
	"skerry/topology"
)

// scriptFunctions come before every script of a row.
const scriptFunctions = `
submit() { sbatch --parsable -o /dev/null "$@"; }
held() { submit --hold --wrap true "$@"; }
# letters COUNT prints so many letters.
letters() { printf "%$1s" | tr ' ' x; }
# each FORMAT [COUNT] prints the format for each number from 1 to COUNT, or to $N. A %d in it is the number.
each() { awk -v format="$1" -v n=${2:-$N} 'BEGIN { for (i = 1; i <= n; i++) printf format, i, i }'; }
# scripts COUNT BYTES writes script1 and so on, which are all different.
scripts() { for i in $(seq $1); do { printf '#!/bin/sh\n#'; noise $2; } >script$i; done; }
noise() { head -c $(($1 * 3 / 4)) /dev/urandom | base64 -w0; }
# together COUNT COMMAND... runs so many copies of a command at once.
together() { seq $1 | xargs -P $1 -I{} "${@:2}" >/dev/null; }
# many KIND COUNT is callMany.
many() { bench -role many "$@"; }
# get COUNT PATH asks the web page for a path, so many times at once.
get() { together $1 curl -fsS -o /dev/null -g "http://127.0.0.1:7690$2"; }
# counted_array holds an array of COUNT elements, and run_elements runs it until 300 of them have started.
counted_array() { : >started; submit --hold -a 1-$1 --wrap 'echo >>started'; }
run_elements() { scontrol release $A; await_lines started 300; }
await_lines() { until [ $(wc -l <$1) -ge $2 ]; do sleep 0.02; done; }
running_job() { id=$(submit "$@"); until [ $(squeue -h -j $id -o %t) = R ]; do sleep 0.02; done; echo $id; }
`

// limits has rows for the limits in docs/bounds.md, and then for loads that once held up a whole cluster.
var limits = []limit{
	// One job.
	{
		name: "script", size: job.MaxScript, refusal: "over the limit",
		setUp: `{ printf '#!/bin/sh\n#'; letters $((N - 11)); } >script`,
		load:  `submit --wait script`,
	},
	{
		name: "environment-in-10kB", size: job.MaxEnvironment / 10_000, refusal: "over the limit",
		setUp: `for i in $(seq $N); do printf 'V%04d=%s\0' $i $(letters 9993); done >variables`,
		load:  `held --export-file variables`,
	},
	{
		name: "text", size: job.MaxText, refusal: "4096",
		load: `held -J $(letters $N) --comment $(letters $N); squeue -o '%j %k'`,
	},
	{
		name: "array-elements", size: job.MaxArraySize, refusal: "1000000",
		load: `id=$(held -a 1-$N); squeue; scancel $id; sacct -j $id`,
	},
	{
		name: "array-index", size: job.MaxArrayIndex, refusal: "4000000",
		load: `submit --wait -a 0,$N --wrap true`,
	},
	{
		name: "array-ranges", size: job.MaxIndexRanges, refusal: "30000 ranges",
		setUp: `printf '#!/bin/sh\n#SBATCH -a %s\n' $(each %d0-%d3, | sed 's/,$//') >script`,
		load:  `id=$(submit --hold script); squeue; skerry why $id; scancel $id`,
	},
	{
		name: "dependencies", size: job.MaxConditions, refusal: "10000",
		setUp: `held -a 1-$N`,
		load:  `id=$(submit -d afterany$(each :${A}_%d) --wrap true); squeue; skerry why $id; scancel $A`,
	},
	{
		name: "tasks", size: job.MaxTasks, refusal: "1048576",
		load: `submit --wait --overcommit -n $N --wrap true`,
	},
	{
		name: "steps", size: job.MaxSteps, refusal: "steps, which is the limit", shrink: 50,
		setUp:   `running_job -N3 -n24 --wrap 'sleep 3600'`,
		load:    `seq $N | xargs -P8 -I{} srun --jobid $A --overlap -N1 -n1 true; skerry show $A`,
		oneMore: `srun --jobid $A --overlap -N1 -n1 true`,
	},
	{
		name: "host-list", size: topology.MaxHosts, refusal: "65536",
		load: `scontrol show hostnames "n[1-$N]"`,
	},
	{
		name: "host-file", size: job.MaxTasks, refusal: "1048576",
		setUp: `each 'n1\n' >hosts`,
		load:  `SLURM_HOSTFILE=hosts held --overcommit; squeue`,
	},
	{
		name: "host-list-repeats", size: 32, refusal: "over 32 times",
		setUp: `{ echo '#!/bin/sh'; each '#SBATCH -x n1.[1-65536]\n'; } >script`,
		load:  `submit --hold script`,
	},
	{
		name: "partitions-of-a-job", size: 256, refusal: "256",
		load: `held -p $(each main, $((N - 1)))main`,
	},
	{
		name: "cpu-bind-list", size: 1 << 14, refusal: "limit of 16384",
		load: `srun --exclusive -N1 -n1 --cpu-bind="map_cpu:0*$N" true`,
	},
	{
		name: "gpu-bind-list", size: 1 << 12, refusal: "limit of 4096",
		load: `held --gpu-bind="map_gpu:0*$N"`,
	},
	{
		name: "time-limit-in-days", size: 36500, refusal: "100 years",
		load: `submit --wait -t $N-0 --wrap true`,
	},

	// One call, one user, and the cluster.
	{
		name: "elements-named-in-a-call", size: 2*job.MaxArraySize - 2, refusal: "too many",
		setUp: `held -a 1-1000000`,
		load:  `squeue -j "${A}_[1-$((N / 2))],${A}_[1000001-$((1000000 + N - N / 2))]"`,
	},
	{
		name: "format-bytes", size: 16 << 10, refusal: "limit of 16384",
		setUp: `held -a 1-1000`,
		load:  `squeue -r -o "%i$(letters $((N - 2)))" >/dev/null`,
	},
	{
		name: "format-columns", size: 1000, refusal: "1000 columns",
		setUp: `held -a 1-1000`,
		load:  `squeue -r -o "$(each %%i)" >/dev/null`,
	},
	{
		name: "format-width-in-64KiB", size: 16, refusal: "limit of 1048576",
		setUp: `held -a 1-100`,
		load:  `squeue -r -o "$(each %%65536j)" >/dev/null`,
	},
	{
		name: "scontrol-line", size: 128<<10 - 1, refusal: "limit of 131072",
		load: `echo "ping$(letters $((N - 4)) | tr x ' ')" | scontrol`,
	},
	{
		name: "signals", size: 1000, refusal: "signals are waiting", simulated: true, admin: true, lasting: true,
		setUp:   `running_job --comment 1h --wrap true; kill -STOP $SIMULATOR`,
		load:    `seq $N | xargs -P8 -I{} scancel -b -s USR1 $A`,
		oneMore: `scancel -b -s USR1 $A`,
	},
	{
		name: "log-readers", size: 32, refusal: "which is the limit", lasting: true,
		setUp:   `running_job -o out --wrap 'echo; sleep 3600'`,
		load:    `: >read; for i in $(seq $N); do skerry logs -f $A >>read & done; await_lines read $N`,
		oneMore: `skerry logs $A`,
	},
	{
		name: "jobs-of-a-user", size: 125_000, refusal: "one user may have 125000",
		load:    `many jobs $N`,
		oneMore: `held`,
	},
	{
		name: "MiB-of-a-user", size: 160, refusal: "one user may have 160M",
		setUp:   `scripts $((N + 1)) 1045000`,
		load:    `for i in $(seq $N); do submit --hold script$i; done`,
		oneMore: `submit --hold script$((N + 1))`,
	},
	{
		// History drops the oldest past this, and refuses nothing.
		name: "kept-scripts-in-MiB", size: history.MaxScriptBytesOfUser >> 20,
		setUp: `scripts $((2 * N)) 1045000`,
		load: `for i in $(seq $((2 * N))); do id=$(submit --hold script$i); scancel $id; done
			scancel $(skerry rerun --parsable --hold $id)`,
	},
	{
		name: "reservations", size: 1000, refusal: "1000 reservations", admin: true, lasting: true,
		load:    `many reservations $N; scontrol show reservation`,
		oneMore: `scontrol create reservation nodes=n2 users=root starttime=now duration=1`,
	},
	{
		name: "repeating-reservations", size: 100, refusal: "100 reservations that repeat", admin: true, lasting: true,
		load: `for i in $(seq $N); do
				scontrol create reservation nodes=n2 users=root starttime=now+$((i * 10))minutes duration=1 flags=daily
			done
			skerry why $(submit -w n2 -t 600 --wrap true)`,
		oneMore: `scontrol create reservation nodes=n2 users=root starttime=now duration=1 flags=weekly`,
	},

	// The config file.
	{
		name: "config-accounts", size: 1000, refusal: "limit of 1000",
		setUp: `each '[accounts.a%d]\nusers = "u%d"\n' >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "config-bytes", size: 1 << 20, refusal: "1 MiB",
		setUp: `letters $N | tr x '\n' >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "config-keys", size: 20_000, refusal: "20000 keys",
		setUp: `each '[limits.users.u%d]\n' $((N - 2)) >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "config-key-length", size: 512, refusal: "512 bytes",
		setUp: `echo "[limits.users.$(letters $((N - 13)))]" >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "config-names", size: 250_000, refusal: "250000 names",
		setUp: `for i in 0 1 2 3; do printf '[[nodes]]\nnames = "n[1-%d]"\n' $(((N + i) / 4)); done >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "config-partitions", size: 1000, refusal: "limit of 1000",
		setUp: `{ each '[partitions.p%d]\n'; echo default = true; } >file`,
		load:  `skerry check --file-only file`,
	},

	// Import and simulate.
	{
		name: "import-bytes", size: 16 << 20, refusal: "16 MiB",
		setUp: `{ echo NodeName=n1; letters $((N - 12)) | tr x '\n'; } >slurm.conf`,
		load:  `skerry import slurm.conf`,
	},
	{
		name: "import-files", size: 2000, refusal: "2000 files",
		setUp: `: >empty; { echo NodeName=n1; each 'Include empty\n' $((N - 1)); } >slurm.conf`,
		load:  `skerry import slurm.conf`,
	},
	{
		name: "import-settings", size: 100_000, refusal: "100000 settings",
		setUp: `{ echo NodeName=n1; each 'Key%d=1\n' $((N - 1)); } >slurm.conf`,
		load:  `skerry import slurm.conf`,
	},
	{
		name: "import-nodes", size: topology.MaxHosts, refusal: "65536",
		setUp: `echo "NodeName=n[1-$N] CPUs=64 Gres=gpu:a100:4" >slurm.conf`,
		load:  `skerry import slurm.conf`,
	},
	{
		name: "import-expanded-MiB", size: 31, refusal: "32 MiB",
		setUp: `echo "NodeName=n[1-1024] Reason=$(letters $((N * 1024)))" >slurm.conf`,
		load:  `skerry import slurm.conf`,
	},
	{
		name: "simulate-jobs", size: 5_000_000, refusal: "5000000 jobs", shrink: 10,
		setUp: `{ echo '; MaxProcs: 8'; each '%d %d 0 5 1 -1 -1 1 9 -1 1 1 1 1 1 1 -1 -1\n'; } >trace`,
		load:  `skerry simulate trace`,
	},
	{
		name: "simulate-processors", size: 1 << 18, refusal: "262144",
		setUp: `{ echo "; MaxProcs: $N"; each '%d %d 0 5 1 -1 -1 1 9 -1 1 1 1 1 1 1 -1 -1\n' 100; } >trace`,
		load:  `skerry simulate trace`,
	},

	// Loads on the queue.
	{
		name: "squeue-of-elements", size: 2_000_000,
		setUp: `held -a 1-$((N / 2)); held -a 1-$((N / 2))`,
		load:  `test $(squeue -h -r --me | wc -l) = $N`,
	},
	{
		name: "array-alone", size: 1_000_000, // The next two rows should be as fast as this one.
		setUp: `counted_array $N`,
		load:  `run_elements`,
	},
	{
		name: "array-with-waiting-jobs", size: 2000,
		setUp: `id=$(counted_array 10000); many jobs $N afterok:$id; echo $id`,
		load:  `run_elements`,
	},
	{
		name: "array-with-a-waiting-range", size: 1_000_000,
		setUp: `id=$(counted_array $N); submit -d "afterok:${id}_[1-$((N - 1))]" --wrap true >/dev/null; echo $id`,
		load:  `run_elements`,
	},
	{
		name: "repeated-range-in-a-dependency", size: 100,
		setUp: `held -a 1-1000000`,
		load:  `submit -d "afterok$(each ":${A}_[1-1000000]")" --wrap true`,
	},
	{
		name: "cancel-under-aftercorr", size: 1_000_000,
		setUp: `id=$(held -a 1-$N); submit -d aftercorr:$id -a 1-$N --wrap true >/dev/null; echo $id`,
		load:  `scancel $A`,
	},
	{
		name: "array-with-a-stride", size: 1_000_000,
		load: `held -a 1-$N:2,2; squeue; get 1 /`,
	},
	{
		name: "why-among-reservations", size: 1000, admin: true, lasting: true,
		setUp: `many reservations $N; submit -N3 -t 2-0 --wrap true`,
		load:  `skerry why $A`,
	},
	{
		name: "events-20-at-once", size: 2500, admin: true, lasting: true,
		setUp: `each "update NodeName=n3 State=RESUME Reason=$(letters 400)\n" | scontrol >/dev/null`,
		load:  `together 20 skerry events --node 'n[1-65536]' --json`,
	},
	{
		name: "dry-run-over-unlike-jobs", size: 100_000, admin: true, lasting: true,
		setUp: `many unlike-jobs $N; printf '\n[partitions.main]\nmax_time = "1m"\n' >>~/../etc/skerry.toml`,
		load:  `skerry reload --dry-run | grep 'can never start'`,
	},
	{
		name: "web-jobs-20-at-once", size: 10_000,
		setUp: `many jobs $N`,
		load:  `get 20 /api/v1/jobs`,
	},
	{
		name: "web-array-page", size: 40,
		setUp: `held -a 1-1000000`,
		load:  `get $N /jobs/$A`,
	},
	{
		name: "web-search", size: 10_000,
		setUp: `many jobs $N`,
		load:  `get 40 '/jobs?q=nothing{}'`,
	},
	{
		name: "rest-jobs-20-at-once", size: 10_000, admin: true,
		setUp: `many jobs $N`,
		load: `export $(scontrol token username=nobody)
			together 20 curl -fsS -o /dev/null --oauth2-bearer $SLURM_JWT 127.0.0.1:7690/slurm/v0.0.41/jobs`,
	},
	{
		name: "web-why", size: 40,
		setUp: `held -a 1-1000000`,
		load:  `get $N "/api/v1/jobs/${A}_[1-999999]/why"`,
	},

	// Loads on history and mail.
	{
		name: "sacct-20-at-once", size: 20_000, simulated: true, lasting: true,
		setUp: `submit --wait -a 1-$N --comment 0s --wrap true`,
		load:  `together 20 sacct`,
	},
	{
		name: "sacct-of-named-elements", size: 10_000, simulated: true,
		setUp: `submit --wait -a 1-$N --comment 0s --wrap true`,
		load:  `test $(sacct -Xn -j $(each ${A}_%d, $((N - 1)))${A}_$N | wc -l) = $N`,
	},
	{
		// It ends when another user's mail has come through the flood.
		name: "mail-for-each-element", size: 10_000, simulated: true, admin: true, lasting: true,
		load: `submit --wait -a 1-$N --mail-type ALL,ARRAY_TASKS --mail-user ann --comment 0s --wrap true
			setpriv --reuid 4001 --regid 4001 --clear-groups \
				sbatch --mail-type END --mail-user bob --comment 0s --wrap :
			until grep -q bob ~/recipients; do sleep 0.02; done`,
	},
	{
		// The cluster's own page refuses every post, so the queue fills and stays full.
		name: "failing-post-for-each-element", size: 10_000, simulated: true, lasting: true,
		load: `submit --wait -a 1-$N --mail-type ALL,ARRAY_TASKS --mail-user http://127.0.0.1:7690/hook \
			--comment 0s --wrap true`,
	},

	// Loads that are far over a limit.
	{
		name: "large-scripts", size: 50, overLimit: true, refusal: "one user may have",
		setUp: `scripts $N 3900000`,
		load:  `for i in $(seq $N); do submit --hold script$i; done`,
	},
	{
		name: "wide-format", size: 10_000, overLimit: true, refusal: "limit",
		setUp: `held`,
		load:  `squeue -o "$(each %%65536j)" >/dev/null`,
	},
	{
		name: "multi-prog-repeats", size: 1000, overLimit: true, refusal: "give each rank once",
		setUp: `each '0-999999 true\n' >programs`,
		load:  `srun --multi-prog programs`,
	},
	{
		name: "config-of-many-keys", size: 80_000, overLimit: true, refusal: "20000 keys",
		setUp: `{ echo '[limits.users]'; each 'u%d={}\n'; } >file`,
		load:  `skerry check --file-only file`,
	},
	{
		name: "nested-includes", size: 14, overLimit: true, refusal: "2000 files",
		setUp: `for i in $(seq $N); do each "Include $((i + 1))\n" 4 >$i; done; : >$N; echo NodeName=n1 >>1`,
		load:  `skerry import 1`,
	},
}
