# How --array is read, and how the waiting elements are written.
for indexes in 1-20:2 1-11:2 0-12:2 1-13:3 1-16:3 0-100:25 1-20:2,40 1,3,5,7,9,11,13 1-3,7,9-12%2 3,1,2 '1-3,' 01-03; do
	submit A -H -a "$indexes" --wrap true
	echo "$indexes: $(squeue -h -j "$A" -o %K)"
done
submit B -d "afterok:$A" --wrap true
t 'squeue -h -j $B -o %E | ids'
t 'squeue -h -j ${A}_9'
