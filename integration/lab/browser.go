package lab

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"skerry/internal/testneed"
)

// Browser is one tab of a real Chromium on a host. It speaks the DevTools protocol over a pair of pipes, since the
// socket of a library could not reach into the host's network. Each message is a JSON object that ends in a NUL.
type Browser struct {
	host         *Host
	toChromium   *os.File
	fromChromium *os.File
	// messages reads from fromChromium.
	messages *bufio.Reader
	// lastCallID numbers the calls, so that a reply can be told from the events that Chromium also sends.
	lastCallID int
	// sessionID is the protocol's name for the attachment to the tab.
	sessionID string
}

// Browse starts Chromium with one blank tab. It is killed when the test ends.
func (h *Host) Browse() *Browser {
	h.t.Helper()
	testneed.Programs(h.t, "chromium")
	b := startChromium(h)
	var tab struct{ TargetID string }
	b.Call("Target.createTarget", `{"url": "about:blank"}`, &tab)
	var attachment struct{ SessionID string }
	b.Call("Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, tab.TargetID), &attachment)
	b.sessionID = attachment.SessionID
	return b
}

func startChromium(h *Host) *Browser {
	h.t.Helper()
	chromiumIn, toChromium, err := os.Pipe()
	requireNoError(h.t, err)
	defer chromiumIn.Close()
	fromChromium, chromiumOut, err := os.Pipe()
	requireNoError(h.t, err)
	defer chromiumOut.Close()

	// The host has a /var/tmp of its own, so Chromium's files go when the host does.
	cmd := h.Command("env", "TMPDIR=/var/tmp", "chromium", "--headless", "--no-sandbox", "--disable-gpu",
		"--hide-scrollbars", "--disable-background-networking", "--remote-debugging-pipe",
		"--user-data-dir=/var/tmp/chromium", "about:blank")
	cmd.ExtraFiles = []*os.File{chromiumIn, chromiumOut} // Chromium expects them as descriptors 3 and 4.
	requireNoError(h.t, cmd.Start())
	h.t.Cleanup(func() {
		// The test is over, so none of these errors matters.
		_ = cmd.Process.Kill()
		_ = toChromium.Close()
		_ = fromChromium.Close()
		_ = cmd.Wait()
	})
	return &Browser{
		host:         h,
		toChromium:   toChromium,
		fromChromium: fromChromium,
		messages:     bufio.NewReader(fromChromium),
	}
}

// Call requires a method of the DevTools protocol to succeed. The parameters are JSON, and the result may be nil.
func (b *Browser) Call(method, params string, result any) {
	b.host.t.Helper()
	requireNoError(b.host.t, b.call(method, params, result))
}

func (b *Browser) call(method, params string, result any) error {
	b.lastCallID++
	const format = `{"id": %d, "sessionId": %q, "method": %q, "params": %s}` + "\x00"
	if _, err := fmt.Fprintf(b.toChromium, format, b.lastCallID, b.sessionID, method, params); err != nil {
		return err
	}
	if err := b.readReply(result); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

// readReply skips events until the reply to the latest call comes, and decodes its result.
func (b *Browser) readReply(result any) error {
	if err := b.fromChromium.SetReadDeadline(time.Now().Add(Timeout)); err != nil {
		return err
	}
	for {
		text, err := b.messages.ReadBytes(0)
		if err != nil {
			return err
		}
		var message struct {
			ID     int
			Result any
			Error  *struct{ Message string }
		}
		message.Result = result
		if err := json.Unmarshal(text[:len(text)-1], &message); err != nil {
			return err
		}
		if message.Error != nil {
			return errors.New(message.Error.Message)
		}
		if message.ID == b.lastCallID {
			return nil
		}
	}
}

// Shows waits until a JavaScript expression has this value, as text.
func (b *Browser) Shows(expression, want string) {
	b.host.t.Helper()
	params := fmt.Sprintf(`{"expression": %q}`, "String("+expression+")")
	Eventually(b.host.t, func() error {
		var got struct {
			// Description holds the exception, if the expression threw one.
			Result struct{ Value, Description string }
		}
		if err := b.call("Runtime.evaluate", params, &got); err != nil {
			return fmt.Errorf("evaluating %s: %w", expression, err)
		}
		if got.Result.Value != want {
			return fmt.Errorf("%s is %+v, want %q", expression, got.Result, want)
		}
		return nil
	})
}
