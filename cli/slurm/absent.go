package slurm

// WhyAbsent says what to use in place of one of Slurm's commands that skerry does not have. For any other name it
// returns "".
func WhyAbsent(name string) string {
	switch name {
	case "scrontab":
		return "there is no scrontab; run sbatch from cron, or have the job submit its next run with --begin"
	case "sview":
		return "there is no sview; use skerry status, or the page that [web] in the config file turns on"
	case "strigger":
		return "there is no strigger; use --mail-user with a webhook, or watch skerry events"
	}
	return ""
}
