package report

// ProblemKind sorts problems for programs. The kinds are few and fixed, so that they can be a metric's label.
type ProblemKind string

// docs/monitoring.md says what each of these covers.
const (
	kindLeader      ProblemKind = "leader"
	kindCluster     ProblemKind = "cluster"
	kindVoter       ProblemKind = "voter"
	kindNodeDown    ProblemKind = "node_down"
	kindNodeDrained ProblemKind = "node_drained"
	kindNodeSick    ProblemKind = "node_sick"
	kindNode        ProblemKind = "node"
	kindReboot      ProblemKind = "reboot"
	kindGPU         ProblemKind = "gpu"
	kindConfig      ProblemKind = "config"
	kindClock       ProblemKind = "clock"
	kindVersion     ProblemKind = "version"
	kindUnenforced  ProblemKind = "unenforced"
	kindJob         ProblemKind = "job"
	kindPreemption  ProblemKind = "preemption"
)

// ProblemKinds lists them all.
func ProblemKinds() []ProblemKind {
	return []ProblemKind{
		kindLeader, kindCluster, kindVoter, kindNodeDown, kindNodeDrained, kindNodeSick, kindNode, kindReboot,
		kindGPU, kindConfig, kindClock, kindVersion, kindUnenforced, kindJob, kindPreemption,
	}
}
