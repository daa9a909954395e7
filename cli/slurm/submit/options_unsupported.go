package submit

import (
	"errors"
	"fmt"

	"skerry/cli/slurm/option"
)

// ignoredOptions are those of Slurm's without which a job still does what its owner meant.
func ignoredOptions() option.Table {
	const (
		noSpecializedCores = "A node keeps CPUs for itself through its cpus setting."
		noPowerControl     = "Clock rates and power are left to the node."
	)
	return option.Table{
		option.Ignore("--acctg-freq=LIST", "Peaks and totals come from the kernel, not from samples."),
		option.Ignore("--cluster-constraint=LIST", "There is one cluster."),
		option.Ignore("--contiguous", "A job always gets the fewest leaf switches that it can."),
		option.Ignore("--cores-per-socket=N", "Choose nodes with --constraint or --mincpus."),
		option.Ignore("-S --core-spec=N", noSpecializedCores),
		option.Ignore("--thread-spec=N", noSpecializedCores),
		option.Ignore("--cpu-freq=RATE", noPowerControl),
		option.Ignore("--gpu-freq=RATE", noPowerControl),
		option.Ignore("--power=FLAGS", noPowerControl),
		option.Ignore("--delay-boot=MINUTES", "Nodes are never rebooted for a job."),
		option.Ignore("--extra=TEXT", "Use --comment to record text."),
		option.Ignore("--gres-flags=FLAGS", "A job's cores are always picked near its GPUs."),
		option.Ignore("--mcs-label=LABEL", "There are no security categories."),
		option.Ignore("--mem-bind=KIND --mem_bind", "The kernel places memory near the job's cores."),
		option.Ignore("--network=KIND", "Networks are not managed."),
		option.Ignore("-k --no-kill[=off]", "A job ends when one of its nodes is lost."),
		option.Ignore("--oom-kill-step[=0|1]", "A step with a kill for memory always ends as OUT_OF_MEMORY."),
		option.Ignore("-s --oversubscribe --share", "Jobs share nodes by default, and never CPUs."),
		option.Ignore("--prefer=FEATURES", "Only --constraint chooses nodes."),
		option.Ignore("--profile=KINDS", "skerry show has a job's use over time."),
		option.Ignore("--resv-ports[=N]", "No MPI needs reserved ports."),
		option.Ignore("--stepmgr", "Steps are managed by the leader."),
		option.Ignore("--tmp=SIZE", "Every job gets $SLURM_TMPDIR, whose space is not booked."),
	}
}

// refusedOptions are those of Slurm's without which a job would do something other than its owner meant.
func refusedOptions() option.Table {
	const (
		noBurstBuffers = "there are no burst buffers"
		noContainers   = "there are no OCI bundles; give sbatch or srun --container-image"
		noOtherUser    = "a job runs as the user and group that submit it; use sudo -u or sg"
	)
	return option.Table{
		option.Refuse("--bb=SPEC", noBurstBuffers),
		option.Refuse("--bbf=FILE", noBurstBuffers),
		option.Refuse("--container=BUNDLE", noContainers),
		option.Refuse("--container-id=ID", noContainers),
		option.Refuse("--uid=USER", noOtherUser),
		option.Refuse("--gid=GROUP", noOtherUser),
		option.Refuse("--reboot", "nodes are never rebooted for a job"),
		option.Refuse("--segment=N", "there is no block topology; use --switches"),
	}
}

// pluginDetails ends the manuals of the commands to which a site's plugins add options in Slurm.
func pluginDetails() string {
	return "There are no SPANK plugins, so the options that those add are refused. Those of Pyxis are built in.\n"
}

// explainUnknownOption adds that an unknown option cannot be a plugin's, as it may be at the user's last site.
func explainUnknownOption(err error) error {
	if errors.Is(err, option.ErrUnknown) {
		return fmt.Errorf("%w, and there are no SPANK plugins to add others", err)
	}
	return err
}
