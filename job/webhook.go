package job

// This file tells a webhook from a mail address, and keeps it from other users. Whoever knows a webhook's URL can post
// to its channel, so the URL is a secret.

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// hiddenAddress is what other users read in place of a webhook.
const hiddenAddress = "(hidden)"

// IsWebhook reports whether a value of --mail-user is meant as a URL, however badly it is written.
func IsWebhook(address string) bool {
	lower := strings.ToLower(address)
	return strings.Contains(lower, "://") || strings.HasPrefix(lower, "http:") || strings.HasPrefix(lower, "https:")
}

// ShownAddress returns a value of --mail-user as anyone may read it. No mail address has a slash, so one that does may
// be a URL that lacks its scheme.
func ShownAddress(address string) string {
	if strings.Contains(address, "/") || IsWebhook(address) {
		return hiddenAddress
	}
	return address
}

// webhookOption matches --mail-user or an abbreviation of it, with a URL, in a command line or in a directive.
var webhookOption = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(--mail-u[a-z]*[=\x00\s]+)[^\x00\s]*/[^\x00\s]*`)
})

func hideWebhooksIn[T ~string](line T) T {
	if !strings.Contains(string(line), "--mail-u") {
		return line // This spares most lines of a long listing the slower search.
	}
	return T(webhookOption().ReplaceAllString(string(line), "${1}"+hiddenAddress))
}

// HideWebhook takes the URL out of a shallow copy of a job, for an admin, who may read its command lines otherwise.
// It replaces what the copy shares with the original.
func (j *Job) HideWebhook() {
	request := &j.Request
	request.MailUser = ShownAddress(request.MailUser)
	request.SubmitLine = hideWebhooksIn(request.SubmitLine)
	request.Command = hideWebhooksIn(request.Command) // An option after the script's name is one of its arguments.
	request.Unread = slices.Clone(request.Unread)
	for i, line := range request.Unread {
		request.Unread[i] = hideWebhooksIn(line)
	}
	j.Steps = slices.Clone(j.Steps)
	for i, s := range j.Steps {
		j.Steps[i] = s.withoutWebhook()
	}
}

// withoutWebhook returns the step itself unless a URL has to be taken out of it.
func (s *Step) withoutWebhook() *Step {
	command := strings.Join(s.Command, "\x00")
	hiddenCommand := hideWebhooksIn(command)
	hiddenInvocation := hideWebhooksIn(s.Invocation)
	if hiddenCommand == command && hiddenInvocation == s.Invocation {
		return s
	}
	hidden := *s
	hidden.Invocation = hiddenInvocation
	if hiddenCommand != command {
		hidden.Command = strings.Split(hiddenCommand, "\x00")
	}
	return &hidden
}

// DefaultWebhookTypes is the --mail-type of a job that names a webhook and no type.
func DefaultWebhookTypes() []string { return []string{"END"} }
