package config

import "slices"

// hidden stands for an admin's command, whose arguments may hold a password.
const hidden = "(hidden)"

// Public is a copy that any user may read.
func (s *Settings) Public() *Settings {
	public := *s
	if len(s.MailCommand) > 0 {
		public.MailCommand = []string{hidden}
	}
	public.Nodes = slices.Clone(s.Nodes)
	for i := range public.Nodes {
		table := &public.Nodes[i]
		table.Prolog = hide(table.Prolog)
		table.Epilog = hide(table.Epilog)
		table.HealthCommand = hide(table.HealthCommand)
	}
	return &public
}

func hide(command *string) *string {
	if command == nil || *command == "" {
		return command
	}
	return new(hidden)
}
