# Each of sacct's filters, on three jobs that have ended.
submit A -x n4 -A physics -t 5 -n 3 --wckey=key --wrap true
submit B -N 2 -x n4 -t 10 --wrap true
submit C -w n4 -t 20 --wrap true
accounted "$A" "$B" "$C"
list() { sacct -X -n -P -o JobID -j "$A,$B,$C" "$@" | ids | paste -sd ' '; }
t 'list -a -M all -r main -q normal -g $(id -g)'
t 'list -A physics'
t 'list -A other,physics -u $ME'
t 'list -W key'
t 'list -N n4'
t 'list -r other'
t 'list -g 1'
t 'list -i 2; list -i 1-2'
t 'list -I 3; list -I 2-3'
t 'list -k 10; list -k 10 -K 20'
t 'list --reason=Licenses'
t 'list -C fast'
refused 'sacct -u misspelt' 'Invalid user'
t 'sacct -V | grep -c ^slurm; sacct --help | grep -c -m1 -e --starttime'
