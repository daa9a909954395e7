// Package screen remembers what a terminal shows, so that another terminal, of any size, can be made to show the same.
//
// A [Screen] passes a program's output through a terminal emulator. It keeps the lines that scroll off the top as text,
// within a bound in bytes. [Screen.Redraw] turns all that back into output. A change of size uses the same means: the
// emulator is reset and given the redraw, so it comes to hold just what the real terminal does.
//
// A Screen does no I/O, and only one goroutine may use it at a time.
package screen

import (
	"bytes"
	"reflect"

	"github.com/charmbracelet/x/ansi"
	"github.com/charmbracelet/x/vt"

	"skerry/job"
)

const (
	// MaxScrollback bounds the bytes of the lines that have scrolled off, with their colours.
	MaxScrollback = 256 << 10
	// The emulator takes over 100 bytes for each cell, so these bound a terminal's size.
	maxRows    = 250
	maxColumns = 1000
	// feedSize is how much output the emulator gets at once. The lines that scroll off meanwhile are kept as cells.
	feedSize = 1024
)

// DefaultSize is that of a terminal whose size is not known.
var DefaultSize = job.Terminal{Rows: 24, Columns: 80}

// Fit returns the size that a Screen takes for a terminal's.
func Fit(size job.Terminal) job.Terminal {
	if size.Rows == 0 || size.Columns == 0 {
		return DefaultSize
	}
	return job.Terminal{Rows: min(size.Rows, maxRows), Columns: min(size.Columns, maxColumns)}
}

// Screen is the contents and the modes of one terminal.
type Screen struct {
	size     job.Terminal
	emulator *vt.Emulator
	// normal and alternate are the emulator's two screens. Full-screen programs use the second.
	normal, alternate *vt.Screen
	modes             modes
	// scrollback has whole lines, each with its line end. It is cut back to MaxScrollback when it has twice that.
	scrollback []byte
	answer     func([]byte)
}

// New makes an empty screen. It passes to answer what a terminal would type in reply to a program's questions. That is
// called on a goroutine which ends with Close, and must not block.
func New(answer func(reply []byte)) *Screen {
	s := &Screen{size: DefaultSize, answer: answer}
	s.startEmulator()
	return s
}

func (s *Screen) startEmulator() {
	const hyperlink = 8
	emulator := vt.NewEmulator(int(s.size.Columns), int(s.size.Rows))
	s.emulator = emulator
	s.normal, s.alternate = screensOf(emulator)
	s.alternate.SetScrollback(nil) // Nothing reads it, and it could grow to hundreds of megabytes.
	s.modes.follow(emulator)
	emulator.RegisterOscHandler(hyperlink, func([]byte) bool { return true }) // Each could take megabytes.
	emulator.RegisterCsiHandler('J', s.eraseScrollback)
	for _, repeating := range "bIXZ" { // The emulator would loop as often as any of these says.
		emulator.RegisterCsiHandler(int(repeating), dropHugeCount)
	}
	go func() {
		buffer := make([]byte, 256)
		for {
			size, err := emulator.Read(buffer)
			if err != nil {
				return
			}
			s.answer(bytes.Clone(buffer[:size]))
		}
	}()
}

// screensOf reaches into the emulator, whose methods tell only of the screen in use, and not of its pen or margins.
func screensOf(emulator *vt.Emulator) (normal, alternate *vt.Screen) {
	field := reflect.ValueOf(emulator).Elem().FieldByName("scrs")
	screens := reflect.NewAt(field.Type(), field.Addr().UnsafePointer()).Interface().(*[2]vt.Screen)
	return &screens[0], &screens[1]
}

// eraseScrollback handles the one form of "erase in display" that is about the lines which have scrolled off.
func (s *Screen) eraseScrollback(params ansi.Params) (handled bool) {
	const savedLines = 3
	if what, _, _ := params.Param(0, 0); what != savedLines {
		return false
	}
	s.emulator.ClearScrollback()
	s.scrollback = s.scrollback[:0]
	return true
}

func dropHugeCount(params ansi.Params) (handled bool) {
	count, _, _ := params.Param(0, 1)
	return count > maxColumns
}

// Close ends the screen's goroutine.
func (s *Screen) Close() {
	_ = s.emulator.Close() // Closing a pipe in memory cannot fail.
}

// Write takes a program's output.
func (s *Screen) Write(output []byte) {
	defer s.restartAfterPanic()
	for len(output) > 0 {
		size := len(output)
		if size > feedSize {
			size = max(1, WholePart(output[:feedSize]))
		}
		_, _ = s.emulator.Write(output[:size]) // It fails only after Close.
		s.keepScrolledLines()
		output = output[size:]
	}
}

// restartAfterPanic gives up what is on the screen if odd output has found a fault in the emulator. The user's shell,
// with all that runs in it, is worth more.
func (s *Screen) restartAfterPanic() {
	if recover() != nil {
		s.Close()
		s.startEmulator()
	}
}

func (s *Screen) keepScrolledLines() {
	for _, line := range s.emulator.Scrollback().Lines() {
		s.scrollback = append(s.scrollback, line.Render()...)
		s.scrollback = append(s.scrollback, newline...)
		if len(s.scrollback) > 2*MaxScrollback {
			s.scrollback = append(s.scrollback[:0], s.recentScrollback()...)
		}
	}
	s.emulator.ClearScrollback()
}

// recentScrollback is the last whole lines that fit in MaxScrollback.
func (s *Screen) recentScrollback() []byte {
	excess := len(s.scrollback) - MaxScrollback
	if excess <= 0 {
		return s.scrollback
	}
	_, recent, _ := bytes.Cut(s.scrollback[excess-1:], []byte("\n"))
	return recent
}

// Resize wraps the lines that are now too long, and scrolls off those for which there is no room.
// It cuts a full-screen program's picture instead, since that program will draw a new one.
func (s *Screen) Resize(size job.Terminal) {
	size = Fit(size)
	if size == s.size {
		return
	}
	defer s.restartAfterPanic()
	var picture bytes.Buffer
	s.draw(&picture, size)
	s.size = size
	s.Write([]byte(ansi.ResetInitialState))
	s.emulator.Resize(int(size.Columns), int(size.Rows))
	s.Write(picture.Bytes())
}
