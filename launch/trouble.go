package launch

// Troubles lists what is wrong with the node's supervisor, or was left behind by it. It never blocks.
func (r *Runner) Troubles() []Trouble {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.troubles
}
