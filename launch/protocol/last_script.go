package protocol

// longScript is the length from which a script is worth keeping.
const longScript = 64 << 10

// LastScript is the latest long script that a command connection has carried. Each end keeps it, so that the elements
// of an array need not bring it again. Copying megabytes for each would hold up every other job of the node.
type LastScript struct{ text string }

// Omit takes the script out of a command that is about to be sent, if the other end has it.
// It is only for a supervisor whose Welcome has KeepsScript.
func (l *LastScript) Omit(command *Command) {
	if !hasLongScript(command) {
		return
	}
	if command.Program.Script != l.text {
		l.text = command.Program.Script
		return
	}
	command.Program = new(*command.Program) // The sender still uses the original.
	command.Program.Script = ""
	command.SameScript = true
}

// restore undoes Omit for a command that has arrived.
func (l *LastScript) restore(command *Command) {
	if command.SameScript && command.Program != nil {
		command.Program.Script = l.text
		command.SameScript = false
	} else if hasLongScript(command) {
		l.text = command.Program.Script
	}
}

func hasLongScript(command *Command) bool {
	return command.Program != nil && len(command.Program.Script) >= longScript
}
