// Package page turns reports into HTML. It makes no calls, and shows all that it is given: what is private must have
// been removed before.
//
// Each page is a type, whose constructor decides what to show, and a template in assets, which only arranges that.
// [Renderer.Render] puts it in a [Frame].
//
// # What must hold
//
//   - Every link is relative to the frame's root, so that the pages work under a proxy's sub-path.
//   - No page has a style or a script within it, since the content security policy forbids those. Sizes that depend on
//     the data are attributes of SVG.
//   - What can take the focus and may move between two refreshes lies in an element with an id, by which
//     assets/live.js keeps it.
package page

import (
	"bytes"
	"embed"
	"fmt"
	"html/template"
	"math"
	"net/url"
	"strconv"
	"strings"
	"time"

	"skerry/job"
	"skerry/topology"
)

// Assets has the templates, and the files style.css, live.js and icon.svg, in the directory assets.
//
//go:embed assets
var Assets embed.FS

// Frame is what surrounds every page.
type Frame struct {
	// Root is the way from the page to the front page, such as "../".
	Root string
	// Cluster and Node, which serves the page, are empty for a visitor who may see nothing.
	Cluster  string
	Node     string
	NoLeader bool
	// User is empty for a visitor.
	User      string
	CanSignIn bool
}

// Page is the content of one page.
type Page interface {
	heading() heading
}

type heading struct {
	Title string
	// Section is the entry of the menu that the page belongs to.
	Section  string
	template string
}

// Renderer has the templates. It is safe for concurrent use.
type Renderer struct{ templates *template.Template }

// NewRenderer parses the templates.
func NewRenderer() Renderer {
	functions := template.FuncMap{
		"bytes":    func(n int64) job.Bytes { return job.Bytes(n) },
		"count":    func(n int) string { return formatAmount(float64(n)) },
		"amount":   formatAmount,
		"counted":  job.Counted,
		"duration": formatSeconds,
		"hosts":    topology.Compress,
		"lower":    strings.ToLower,
		"path":     url.PathEscape,
		"percent":  formatPercent,
		"sentence": asSentence,
		"state":    stateText,
		"text":     job.Printable,
		"tone":     toneOf,
		"utc":      func(t time.Time) string { return t.UTC().Format(time.RFC3339) },
		"written":  func(t time.Time) string { return t.Local().Format("2 Jan 2006 15:04 MST") },
	}
	return Renderer{template.Must(template.New("").Funcs(functions).ParseFS(Assets, "assets/*.html"))}
}

// Render returns a whole document.
func (r Renderer) Render(frame Frame, page Page) ([]byte, error) {
	var html bytes.Buffer
	top := struct {
		Frame
		Heading heading
	}{frame, page.heading()}
	if err := r.templates.ExecuteTemplate(&html, "top", top); err != nil {
		return nil, err
	}
	if err := r.templates.ExecuteTemplate(&html, top.Heading.template, page); err != nil {
		return nil, err
	}
	err := r.templates.ExecuteTemplate(&html, "bottom", frame)
	return html.Bytes(), err
}

// Notice is a page that says only why there is no other.
type Notice struct {
	Title string
	Lines []Text
	// IsTrouble says that the cluster is at fault.
	IsTrouble bool
}

// NewNotice takes messages as the commands word them.
func NewNotice(title string, isTrouble bool, messages ...string) Notice {
	notice := Notice{Title: title, IsTrouble: isTrouble}
	for _, message := range messages {
		if message != "" {
			notice.Lines = append(notice.Lines, new(Cluster).link(asSentence(message)))
		}
	}
	return notice
}

func (n Notice) heading() heading { return heading{Title: n.Title, template: "notice.html"} }

// SignIn is the page that a link of `skerry web` opens, and that tells others how to get one.
type SignIn struct {
	IsOn      bool
	IsPrivate bool
}

func (SignIn) heading() heading { return heading{Title: "Sign in", template: "sign-in.html"} }

func formatSeconds(seconds float64) string { return job.FormatSeconds(int64(seconds)) }

func formatPercent(fraction float64) string { return fmt.Sprintf("%.0f%%", 100*fraction) }

func formatBytes(bytes float64) string { return job.Bytes(bytes).String() }

// formatAmount keeps decimals only for small amounts, and sets thousands apart.
func formatAmount(amount float64) string {
	switch {
	case amount < 1:
		return strconv.FormatFloat(math.Round(amount*1000)/1000, 'f', -1, 64)
	case amount < 100:
		return strconv.FormatFloat(math.Round(amount*10)/10, 'f', -1, 64)
	}
	digits := strconv.FormatFloat(amount, 'f', 0, 64)
	for i := len(digits) - 3; i > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// asSentence gives a message a capital and a full stop. A first word that may be a node's name stays as it is.
func asSentence(message string) string {
	first, _, _ := strings.Cut(message, " ")
	if first != "" && strings.Trim(first, "abcdefghijklmnopqrstuvwxyz") == "" {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}

func stateText(state job.State) string {
	switch state {
	case job.Pending:
		return "waiting"
	case job.NodeFail:
		return "node failed"
	}
	return strings.ToLower(strings.ReplaceAll(string(state), "_", " "))
}

// toneOf names the style sheet's colour for a state.
func toneOf(state job.State) string {
	switch state {
	case job.Running, job.Completing:
		return "busy"
	case job.Completed:
		return "good"
	case job.Pending, job.Suspended:
		return "wait"
	case job.Cancelled, job.Preempted, job.Requeued:
		return "off"
	}
	return "bad"
}
