package task

// enterCgroup opens the files by which each process puts itself in the step's cgroup before it runs its program.
func enterCgroup(l *Launch, template *Process) error {
	entrance, err := l.Group.OpenJoinFDs()
	if err != nil {
		return err
	}
	l.closeLater(entrance)
	template.Cgroup = entrance
	return nil
}
