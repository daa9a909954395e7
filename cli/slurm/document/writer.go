package document

import (
	"io"
	"maps"
	"os/user"
	"strings"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/format"
)

// Meta says who asked for a document, and how.
type Meta struct {
	// Command is the name of the command. For a REST route it is empty, and Plugin is "slurmctld" or "slurmdbd".
	Command string
	Plugin  string
	// Source is the client's address.
	Source  string
	User    string
	Group   string
	Cluster string
}

// Error is an entry of a document's errors.
type Error struct {
	// Description gives the cause and the remedy. Number and Name are the kind of error, as Slurm has them.
	Description string `json:"description"`
	Number      int    `json:"error_number"`
	Name        string `json:"error"`
	Source      string `json:"source"`
}

// Warning is an entry of a document's warnings.
type Warning struct {
	Description string `json:"description"`
	Source      string `json:"source"`
}

// Writer writes one document, with either [Writer.Write] or [Writer.List]. Its fields may change until the document
// ends, since they are written last.
type Writer struct {
	Meta     Meta
	Errors   []Error
	Warnings []Warning

	out io.Writer
}

// NewWriter returns a writer that has written nothing.
func NewWriter(out io.Writer, meta Meta) *Writer { return &Writer{Meta: meta, out: out} }

// ForCommand returns the writer of a command's standard output.
func ForCommand(inv *command.Invocation) *Writer {
	meta := Meta{Command: inv.Name}
	if caller, err := user.LookupId(format.Int(inv.UID)); err == nil {
		meta.User = caller.Username
		if group, err := user.LookupGroupId(caller.Gid); err == nil {
			meta.Group = group.Name
		}
	}
	return NewWriter(inv.Stdout, meta)
}

// Write writes a whole document with these fields.
func (w *Writer) Write(fields Object) error { return w.finish("{", fields) }

// finish writes a text, and then the last fields of the document.
func (w *Writer) finish(before string, fields Object) error {
	all := Object{"meta": w.Meta.object(), "errors": List(w.Errors...), "warnings": List(w.Warnings...)}
	maps.Copy(all, fields)
	var e encoder
	e.object(all)
	if e.err != nil {
		return e.err
	}
	withoutBrace := string(e.text[1:])
	_, err := io.WriteString(w.out, before+withoutBrace+"\n")
	return err
}

// ListWriter writes a document that begins with a list.
type ListWriter struct {
	writer   *Writer
	name     string
	hasItems bool
	buffer   []byte // Each item uses it again.
}

// List starts a document with the list of this name. It writes nothing before the first item, so that an early failure
// leaves no output. A later one leaves a text that is no JSON, which no reader can take for the whole list.
func (w *Writer) List(name string) *ListWriter { return &ListWriter{writer: w, name: name} }

func (l *ListWriter) opening() string { return "{\n" + indent + `"` + l.name + `": [` }

// Add writes one item.
func (l *ListWriter) Add(item Object) error {
	e := encoder{text: l.buffer[:0], depth: 2}
	if l.hasItems {
		e.add(",")
	} else {
		e.add(l.opening())
	}
	e.newLine()
	e.object(item)
	if e.err != nil {
		return e.err
	}
	l.buffer = e.text
	l.hasItems = true
	_, err := l.writer.out.Write(e.text)
	return err
}

// End ends the list, and the document with these further fields.
func (l *ListWriter) End(fields Object) error {
	if !l.hasItems {
		return l.writer.finish(l.opening()+"],", fields)
	}
	return l.writer.finish("\n"+indent+"],", fields)
}

func (m Meta) object() Object {
	plugin := Object{"type": "", "name": "", "data_parser": command.DataParser, "accounting_storage": ""}
	if m.Plugin != "" {
		plugin["type"] = "openapi/" + m.Plugin
		plugin["name"] = "skerry"
	}
	version := strings.Split(format.SlurmVersion, ".")
	return Object{
		"plugin":  plugin,
		"client":  Object{"source": m.Source, "user": m.User, "group": m.Group},
		"command": List(strings.Fields(m.Command)...),
		"slurm": Object{
			"version": Object{"major": version[0], "minor": version[1], "micro": version[2]},
			"release": format.SlurmVersion,
			"cluster": m.Cluster,
		},
	}
}
