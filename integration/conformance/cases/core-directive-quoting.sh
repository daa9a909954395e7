# Quotes, remarks and stray words in #SBATCH lines.
try() {
	printf '#!/bin/sh\n%s\ntrue\n' "$1" >job.sh
	if id=$(sbatch -H --parsable job.sh); then
		printf '%s -> [%s]\n' "$1" "$(squeue -h -j "$id" -o %j)"
	else
		printf '%s -> refused\n' "$1"
	fi
}
try '#SBATCH -J "two words"'
try "#SBATCH --job-name='a#b'"
try '#SBATCH -J a#b'
try '#SBATCH -J a\#b'
try "#SBATCH -J \"it's\""
try '#SBATCH -J $HOME'
try '#SBATCH -J=x'
try '#SBATCH	-J	tabs'
try '#SBATCH-J joined'
try '#SBATCH -J größe'
try ' #SBATCH -J indented'
try '# SBATCH -J spaced'
try '#sbatch -J lower'
try '#SBATCH'
try '#SBATCH -J one two'
try '#SBATCH --job-name = x'
try '#SBATCH -J "open'
try '#SBATCH --no-such-option'
