package api

// Membership is the cluster as one daemon sees it. It is the reply to [Members].
type Membership struct {
	Cluster string `json:"cluster"`
	// Self is the name of the node that answered.
	Self string `json:"self"`
	// Leader is empty unless a majority confirms one just now, and can store entries.
	Leader string   `json:"leader"`
	Voters []string `json:"voters"`
	// Stalled lists the voters that take no entries from the leader.
	Stalled []string `json:"stalled,omitzero"`
	Members []Member `json:"members"`
	// ConfigFile and StateDir are this daemon's own. ConfigFile is empty unless it was given --config.
	ConfigFile string `json:"config_file,omitzero"`
	StateDir   string `json:"state_dir,omitzero"`
	// Waiting says in words what the cluster lacks before it can serve, such as a founder or a majority.
	Waiting string `json:"waiting,omitzero"`
	// Problems lists what an admin should look at, even while the cluster serves.
	Problems []string `json:"problems,omitzero"`
}

// Member is a daemon that gossip knows of.
type Member struct {
	Name    string `json:"name"`
	Address string `json:"address,omitzero"`
	Version string `json:"version,omitzero"`
	Alive   bool   `json:"alive"`
}
