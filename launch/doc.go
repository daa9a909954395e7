// Package launch is the daemon's client of the supervisor, the process that runs a node's jobs. It knows nothing of
// the cluster.
//
// The daemon calls [Open] and gives the [Client] its commands. The client starts a supervisor when there is work,
// passes the commands on in order, and hands back the supervisor's events. It lets an idle supervisor exit, and
// replaces one that dies. The supervisor is the parent of every task, enforces limits by itself, and outlives the
// daemon.
//
// The daemon must keep reading [Client.Events], must expect to see an event again after either process restarts,
// and calls [Client.Forget] once the cluster has a result. A run that Open does not list never ran here, or was
// forgotten, for as long as [Client.JournalID] stays the same.
//
// # Slots
//
// A new run always goes to a supervisor of the daemon's own binary. After an upgrade, an older one is retired: it
// serves the runs that it has, and then exits. So there may be several supervisors, each in a slot with its own
// lock, socket, journal and cgroup tree. The client has one slotClient for each, with one goroutine that owns its
// connection.
//
// # What the client does itself
//
// The client never touches a job's processes or cgroups. Even after a supervisor has died, it starts another to do
// that. It does only what no supervisor can:
//   - It repairs a journal, and reports the runs that a dying supervisor never recorded, because only the daemon
//     knows which runs there should be. That is in recovery.go.
//   - It keeps trying to remove a scratch directory that a supervisor could not, because that may take longer than
//     the supervisor lives. That is [scratch.Leftovers].
//
// # Locks
//
// Client.mu, questions.mu and health.mu each guard a few fields, and no other lock is taken under any of them.
//
// # The packages beneath
//
//	contract    the types that the rest of skerry shares with both processes
//	protocol    the messages and file names that the two processes share
//	supervisor  the other process
//	journal     the supervisor's records on disk
//	scratch     each run's $SLURM_TMPDIR
//	identity    the use of files with a user's rights
//	cgroup      confining, measuring and killing processes
//	spawn       starting a process
//	container   having Apptainer start a step's container
//	stepio      the streams between a step's tasks and srun
//	pmi         the start-up of MPI programs
package launch
