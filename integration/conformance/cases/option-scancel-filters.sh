# Each of scancel's filters, on jobs that are held or run.
left() { squeue -h -t PD,R -S j -o %j | paste -sd ' '; }
submit A -J a -H -A physics --wrap true
submit B -J b -H --wrap true
submit C -J c -H --wckey=key --wrap true
submit D -J d -w n2 --wrap 'gate go'
submit E -J e -w n3 --wrap 'gate go'
submit F -J f -H --wrap true
submit G -J g -w n4 --wrap 'gate go'
running "$D" "$E" "$G"
t 'scancel -A physics; left'
t 'scancel -n b -p main -u $ME; left'
t 'scancel --wckey=key; left'
t 'scancel -w n2; left'
t 'scancel -n f $E; left'
t 'scancel -t PENDING -q normal; left'
t 'scancel -R nothing; left'
t 'scancel -M all $E; left'
t 'scancel --me; left'
refused 'scancel -u misspelt' 'Invalid user'
fails 'scancel -t BANANA'
t 'scancel -V | grep -c ^slurm; scancel --help | grep -c -m1 -e --signal'
