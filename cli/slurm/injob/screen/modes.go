package screen

import (
	"strings"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"
)

// keptModes are those that change what keys and the mouse send, or how text appears.
var keptModes = [...]struct {
	mode      ansi.Mode
	isUsually bool // A terminal starts with the mode set.
}{
	{ansi.ModeCursorKeys, false},
	{ansi.ModeAutoWrap, true},
	{ansi.ModeTextCursorEnable, true},
	{ansi.ModeMouseX10, false},
	{ansi.ModeMouseNormal, false},
	{ansi.ModeMouseButtonEvent, false},
	{ansi.ModeMouseAnyEvent, false},
	{ansi.ModeMouseExtSgr, false},
	{ansi.ModeFocusEvent, false},
	{ansi.ModeBracketedPaste, false},
}

// modes is how a terminal's modes differ from those that it starts with.
type modes struct {
	changed       [len(keptModes)]bool
	keypadHasKeys bool
	// These say that a program has used xterm's or kitty's longer codes for keys. They are undone, and never redone,
	// since such a program understands the plain codes too.
	usedXtermKeys bool
	usedKittyKeys bool
}

// follow has a new emulator keep the modes up to date.
func (m *modes) follow(emulator *vt.Emulator) {
	*m = modes{}
	emulator.SetCallbacks(vt.Callbacks{
		EnableMode:  func(mode ansi.Mode) { m.note(mode, true) },
		DisableMode: func(mode ansi.Mode) { m.note(mode, false) },
	})
	setting := func(flag *bool) vt.CsiHandler {
		return func(ansi.Params) bool {
			*flag = true
			return true
		}
	}
	emulator.RegisterCsiHandler(ansi.Command('>', 0, 'm'), setting(&m.usedXtermKeys))
	emulator.RegisterCsiHandler(ansi.Command('>', 0, 'u'), setting(&m.usedKittyKeys))
	emulator.RegisterCsiHandler(ansi.Command('=', 0, 'u'), setting(&m.usedKittyKeys))
}

func (m *modes) note(mode ansi.Mode, isSet bool) {
	if mode == ansi.ModeNumericKeypad {
		m.keypadHasKeys = isSet
	}
	for i, kept := range keptModes {
		if kept.mode == mode {
			m.changed[i] = isSet != kept.isUsually
		}
	}
}

// redo is the output that gives a new terminal these modes.
func (m *modes) redo() string {
	out := m.switchChanged(false)
	if m.keypadHasKeys {
		out += ansi.KeypadApplicationMode
	}
	return out
}

// undo is the output that takes them back.
func (m *modes) undo() string {
	out := m.switchChanged(true)
	if m.keypadHasKeys {
		out += ansi.KeypadNumericMode
	}
	if m.usedXtermKeys {
		out += "\x1b[>4;m"
	}
	if m.usedKittyKeys {
		out += "\x1b[=0;1u"
	}
	return out
}

// switchChanged gives each mode that has changed either its usual setting, or the other one.
func (m *modes) switchChanged(toUsual bool) string {
	var out strings.Builder
	for i, kept := range keptModes {
		switch {
		case !m.changed[i]:
		case kept.isUsually == toUsual:
			out.WriteString(ansi.SetMode(kept.mode))
		default:
			out.WriteString(ansi.ResetMode(kept.mode))
		}
	}
	return out.String()
}
