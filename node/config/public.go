package config

import "slices"

// hiddenCommand stands in for an admin's command, whose arguments may hold a password.
const hiddenCommand = "(hidden)"

// Public returns a copy of the settings that any user may read. It shows which commands are set, but not their text.
// A test fails for a new field of text until it is either hidden here or listed as public.
func (s *Settings) Public() *Settings {
	public := *s.WithoutWebhooks()
	if len(s.MailCommand) > 0 {
		public.MailCommand = []string{hiddenCommand}
	}
	public.Nodes = slices.Clone(s.Nodes)
	for i := range public.Nodes {
		t := &public.Nodes[i]
		t.Prolog = hideCommand(t.Prolog)
		t.Epilog = hideCommand(t.Epilog)
		t.HealthCommand = hideCommand(t.HealthCommand)
		t.RebootCommand = hideCommand(t.RebootCommand)
	}
	return &public
}

// WithoutWebhooks returns a copy of the settings that shows which webhooks are set, but not their URLs.
func (s *Settings) WithoutWebhooks() *Settings {
	copied := *s
	if len(s.Webhooks) > 0 {
		copied.Webhooks = []string{hiddenCommand}
	}
	if s.AdminWebhook != "" {
		copied.AdminWebhook = hiddenCommand
	}
	return &copied
}

func hideCommand(command *string) *string {
	if command == nil || *command == "" {
		return command
	}
	return new(hiddenCommand)
}
