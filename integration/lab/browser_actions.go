package lab

// This file does in a browser what a user would.

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// Visit opens an address, and waits until its page has loaded.
func (b *Browser) Visit(address string) {
	b.host.t.Helper()
	b.Run("window.isEarlierPage = true")
	b.Call("Page.navigate", fmt.Sprintf(`{"url": %q}`, address), nil)
	b.Shows("!window.isEarlierPage && document.readyState", "complete")
}

// Run runs JavaScript, waits for it if it gives a promise, and returns its value as text.
func (b *Browser) Run(script string) string {
	b.host.t.Helper()
	var got struct {
		Result           struct{ Value any }
		ExceptionDetails *json.RawMessage
	}
	b.Call("Runtime.evaluate", fmt.Sprintf(`{"expression": %q, "awaitPromise": true}`, script), &got)
	if got.ExceptionDetails != nil {
		b.host.t.Fatalf("%s throws %s", script, *got.ExceptionDetails)
	}
	return fmt.Sprint(got.Result.Value)
}

// Reads waits until the elements that a selector finds have this text, with single spaces and with | between them.
func (b *Browser) Reads(selector, want string) {
	b.host.t.Helper()
	b.Shows(textOf(selector), want)
}

// Says waits until that text has each phrase in it.
func (b *Browser) Says(selector string, phrases ...string) {
	b.host.t.Helper()
	for _, phrase := range phrases {
		b.Shows(fmt.Sprintf("(text => text.includes(%q) || text)(%s)", phrase, textOf(selector)), "true")
	}
}

func textOf(selector string) string {
	const all = `[...document.querySelectorAll(%q)].filter(e => e.checkVisibility())` +
		`.map(e => (e.innerText ?? e.textContent).trim().split(/\s+/).join(' ')).join('|')`
	return fmt.Sprintf(all, selector)
}

// Click waits for an element, and clicks it with the mouse.
func (b *Browser) Click(selector string) {
	b.host.t.Helper()
	b.Press(selector)()
}

// Press is the first half of a click, and returns the second.
func (b *Browser) Press(selector string) (release func()) {
	b.host.t.Helper()
	element := fmt.Sprintf("document.querySelector(%q)", selector)
	b.Shows("document.readyState == 'complete' && "+element+"?.checkVisibility()", "true")
	b.Run(element + ".scrollIntoView({block: 'center'})")
	const placeIn = "(box => `\"x\": ${box.x + 3}, \"y\": ${box.y + box.height / 2}`)"
	place := b.Run(placeIn + "(" + element + ".getClientRects()[0])")
	const event = `{"type": %q, "button": "left", "clickCount": 1, %s}`
	b.Call("Input.dispatchMouseEvent", fmt.Sprintf(event, "mousePressed", place), nil)
	return func() { b.Call("Input.dispatchMouseEvent", fmt.Sprintf(event, "mouseReleased", place), nil) }
}

// TabTo presses the tab key until an element has the focus.
func (b *Browser) TabTo(selector string) {
	b.host.t.Helper()
	const maxPresses = 200
	for range maxPresses {
		if b.Run(fmt.Sprintf("document.activeElement.matches(%q)", selector)) == "true" {
			return
		}
		b.pressKey(`"key": "Tab", "windowsVirtualKeyCode": 9`)
	}
	b.host.t.Fatalf("the tab key does not reach %s", selector)
}

// Enter types a text, which may be empty, and presses the enter key.
func (b *Browser) Enter(text string) {
	b.host.t.Helper()
	if text != "" {
		b.Call("Input.insertText", fmt.Sprintf(`{"text": %q}`, text), nil)
	}
	b.pressKey(`"key": "Enter", "windowsVirtualKeyCode": 13, "text": "\r"`)
}

func (b *Browser) pressKey(key string) {
	b.Call("Input.dispatchKeyEvent", `{"type": "keyDown", `+key+`}`, nil)
	b.Call("Input.dispatchKeyEvent", `{"type": "keyUp", `+key+`}`, nil)
}

// Resize sets the size of the window, in pixels.
func (b *Browser) Resize(width, height int) {
	b.host.t.Helper()
	const metrics = `{"width": %d, "height": %d, "deviceScaleFactor": 1, "mobile": false}`
	b.Call("Emulation.setDeviceMetricsOverride", fmt.Sprintf(metrics, width, height), nil)
}

// Prefer sets the colour scheme, which is light or dark.
func (b *Browser) Prefer(scheme string) {
	b.host.t.Helper()
	const media = `{"features": [{"name": "prefers-color-scheme", "value": %q}]}`
	b.Call("Emulation.setEmulatedMedia", fmt.Sprintf(media, scheme), nil)
}

// Screenshots keeps pictures of the whole page in the directory $SKERRY_SCREENSHOTS, if that is set: on a phone and
// on a desktop, in dark and in light. It leaves the browser as it was for the last.
func (b *Browser) Screenshots(name string) {
	b.host.t.Helper()
	dir := os.Getenv("SKERRY_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, width := range []int{390, 1280} {
		b.Resize(width, 400)
		var height int
		_, _ = fmt.Sscan(b.Run("document.documentElement.scrollHeight"), &height) // Zero is the window's own.
		b.Resize(width, height)
		for scheme := range strings.FieldsSeq("dark light") {
			b.Prefer(scheme)
			var picture struct{ Data []byte }
			b.Call("Page.captureScreenshot", "{}", &picture)
			path := filepath.Join(dir, fmt.Sprintf("%s-%d-%s.png", name, width, scheme))
			requireNoError(b.host.t, os.WriteFile(path, picture.Data, 0o644))
		}
	}
	b.Resize(1280, 800)
}

// In makes a subtest the one that fails if the page is not as it should be.
func (b *Browser) In(t testing.TB) *Browser {
	b.host = b.host.In(t)
	return b
}
