# What a waiting job is shown to need.
for options in '' '-n 4' '-N 2' '-N 2-3 --ntasks-per-node=2' '-N 2 -c 3' '-c 2 --mem-per-cpu=500' '-N 2 --mem=3G' \
	'-N 3 -n 2' '-w n[1-2]' '--exclusive' '--tasks-per-node=2 -N 2 -x n4'; do
	submit A -H $options --wrap true
	echo "$options: $(squeue -h -j "$A" -o '%D %C %c %m %h [%n] [%x]') $(job "$A" NumNodes NumCPUs TRES)"
done
