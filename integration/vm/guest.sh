# shellcheck shell=bash
# The checks that scripts in either machine share.
set -Eeuo pipefail

# exits STATUS COMMAND...: the command must end so. Its output is shown, and kept for said.
exits() {
	local status=0
	echo "[$SECONDS s] \$ ${*:2}"
	output=$("${@:2}" 2>&1) || status=$?
	echo "$output"
	hash -r
	((status == $1))
}

# said PHRASE...: each must be in that output.
said() {
	for phrase; do
		[[ $output == *"$phrase"* ]] || { echo "missing: $phrase"; return 1; }
	done
}

# eventually COMMAND...
eventually() {
	local deadline=$((SECONDS + 300))
	until "$@"; do
		((SECONDS < deadline)) || { echo "never: $*"; return 1; }
		sleep 0.3
	done
}

# ended JOB STATE|CODE: the job is over, and sacct records it so.
ended() {
	eventually is_over "$1"
	exits 0 sacct -XnP -o State,ExitCode -j "$1"
	[[ $(sort -u <<<"$output") == "$2" ]]
}

is_over() {
	local states
	states=$(sacct -XnP -o State -j "$1") || return 1
	[[ $states && ! $states =~ PENDING|RUNNING|COMPLETING|REQUEUED ]]
}
