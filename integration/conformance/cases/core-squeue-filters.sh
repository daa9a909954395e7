# squeue's filters, and its default order: waiting jobs first.
submit A -J first -w n1 --wrap 'gate go'
submit B -J second -w n2 --wrap 'gate go'
submit C -J second -H --array=1-9:2 --wrap true
submit D -J fourth --begin=2099-01-01 --wrap true
running "$A" "$B"
list() { squeue -h -o %i "$@" | ids | paste -sd ' '; }
t 'squeue -h -o %t | uniq'
t 'list -S -i -t R'
t 'list -S i --me -n second'
t 'list -w n2'
t 'list -S i -u $ME -t pd,cf'
t 'list -r -j ${C}_3'
t 'list -r -j $C'
t 'list -j $A,9999999'
t 'list -p nowhere'
t 'list -S j,-i'
t 'squeue --start -j $D | ids 18'
t 'squeue -h -j $C -O ArrayTaskID:,JobArrayID: | sed "s/${C}_/C_/"'
submit E -H --array=0-40:2%3 --wrap true
t 'list -j $E'
fails 'squeue -t sleeping'
fails 'squeue -j banana'
