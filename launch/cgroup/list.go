package cgroup

// unknownPID is what the kernel lists for a process of another PID namespace.
// It also stands for the processes that are missing from a list which could not be read in full.
const unknownPID = 0

// maxListAttempts bounds the attempts to list a group whose steps keep ending meanwhile.
const maxListAttempts = 10

// Processes lists the living processes of the group and all beneath it.
// If it cannot list them all, the list includes 0, so that the group does not pass for empty.
func (g *Group) Processes() []int {
	pids, err := g.listProcesses()
	if err != nil {
		logFailure("listing the processes of a job", err)
		return append(pids, unknownPID)
	}
	return pids
}

// listingController returns the controller whose cgroup lists the group's processes, or "" if there is none.
// Any will do for which every job and every step has a cgroup of its own.
func (g *Group) listingController() Controller {
	for _, controller := range []Controller{Pids, CPUTime, Memory} {
		if g.Has(controller) {
			return controller
		}
	}
	return ""
}

// usesMark reports whether only their Mark tells which processes are in the group.
func (g *Group) usesMark() bool { return g.listingController() == "" }

// listProcesses returns the processes that it found, even with an error.
func (g *Group) listProcesses() (pids []int, err error) {
	if g.usesMark() {
		return g.mark.findProcesses()
	}
	controller := g.listingController()
	if g.isKnownEmpty(controller) {
		return nil, nil
	}
	dir := g.Dirs[controller]
	list := listTreeV1
	if g.onV2(controller) {
		list = listTreeV2
	}
	// The library gives up if a cgroup beneath this one is removed during its walk, as that of a step that ends is.
	for range maxListAttempts {
		pids, err = list(dir)
		if !isGone(err) {
			break
		}
		if isAbsent(dir) {
			return nil, nil
		}
	}
	return pids, err
}

// isKnownEmpty asks a counter of the kernel, which costs far less than a listing. The end of every step asks.
func (g *Group) isKnownEmpty(controller Controller) bool {
	if g.onV2(controller) {
		return isEmptyV2(g.Dirs[controller])
	}
	return controller == Pids && isEmptyV1(g.Dirs[Pids])
}
