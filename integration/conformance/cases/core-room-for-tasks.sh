# mpirun starts as many ranks as SLURM_TASKS_PER_NODE says.
for options in '-N2' '-N2 --exclusive' '-N1 --exclusive -c3' '-N1 --exclusive -n2' '-N2 --mincpus=4'; do
	# shellcheck disable=SC2086
	submit A $options -o out --wrap 'echo $SLURM_TASKS_PER_NODE, srun starts $(srun hostname | wc -l)'
	finish "$A"
	echo "$options: $(<out)"
done
