package lab

import (
	"bufio"
	"encoding/json"
	"fmt"
	"os"
	"time"

	"skerry/internal/testneed"
)

// Browser is one tab of a real Chromium on a host. It is driven over a pipe,
// since a library's socket could not reach into the host's network.
type Browser struct {
	host     *Host
	commands *os.File
	pipe     *os.File
	replies  *bufio.Reader
	lastID   int
	session  string
}

// Browse starts Chromium, which ends with the host.
func (h *Host) Browse() *Browser {
	h.t.Helper()
	testneed.Programs(h.t, "chromium")
	theirIn, commands, err := os.Pipe()
	check(h.t, err)
	defer theirIn.Close()
	replies, theirOut, err := os.Pipe()
	check(h.t, err)
	defer theirOut.Close()
	cmd := h.Command("env", "TMPDIR=/var/tmp", "chromium", "--headless", "--no-sandbox", "--disable-gpu", "--hide-scrollbars",
		"--disable-background-networking", "--remote-debugging-pipe", "--user-data-dir=/var/tmp/chromium", "about:blank")
	cmd.ExtraFiles = []*os.File{theirIn, theirOut}
	check(h.t, cmd.Start())
	h.t.Cleanup(func() {
		_, _, _ = cmd.Process.Kill(), commands.Close(), replies.Close()
		_ = cmd.Wait() // It was killed.
	})
	b := &Browser{host: h, commands: commands, pipe: replies, replies: bufio.NewReader(replies)}
	var tab struct{ TargetID, SessionID string }
	b.Call("Target.createTarget", `{"url": "about:blank"}`, &tab)
	b.Call("Target.attachToTarget", fmt.Sprintf(`{"targetId": %q, "flatten": true}`, tab.TargetID), &tab)
	b.session = tab.SessionID
	return b
}

// Call makes a call of the DevTools protocol, with parameters in JSON. The result may be nil.
func (b *Browser) Call(method, params string, result any) {
	b.host.t.Helper()
	check(b.host.t, b.try(method, params, result))
}

func (b *Browser) try(method, params string, result any) error {
	b.lastID++
	if _, err := fmt.Fprintf(b.commands, `{"id": %d, "sessionId": %q, "method": %q, "params": %s}`+"\x00", b.lastID, b.session, method, params); err != nil {
		return err
	}
	for err := b.pipe.SetReadDeadline(time.Now().Add(Timeout)); ; {
		var text []byte
		reply := struct {
			ID     int
			Result any
			Error  *struct{ Message string }
		}{Result: result}
		if err == nil {
			text, err = b.replies.ReadBytes(0)
		}
		if err == nil {
			err = json.Unmarshal(text[:len(text)-1], &reply)
		}
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case reply.Error != nil:
			return fmt.Errorf("%s: %s", method, reply.Error.Message)
		case reply.ID == b.lastID:
			return nil
		}
	}
}

// Shows waits until a JavaScript expression has this value, as text.
func (b *Browser) Shows(expression, want string) {
	b.host.t.Helper()
	Eventually(b.host.t, func() error {
		var got struct {
			Result struct{ Value, Description string }
		}
		if err := b.try("Runtime.evaluate", fmt.Sprintf(`{"expression": %q}`, "String("+expression+")"), &got); err != nil || got.Result.Value != want {
			return fmt.Errorf("%s is %+v (%w), want %q", expression, got.Result, err, want)
		}
		return nil
	})
}
