package submit

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"

	"skerry/cli/slurm/command"
	"skerry/cli/slurm/parse"
	"skerry/cli/slurm/userfile"
	"skerry/job"
	"skerry/topology"
)

// finishOptions works out what several options decide together, once every setting has been applied.
func (o *submitOptions) finishOptions(inv *command.Invocation, defaultName string) error {
	if err := o.finishShape(inv); err != nil {
		return err
	}
	request := &o.request
	request.Name = cmp.Or(request.Name, defaultName)
	request.Dependency.Keep = o.keepInvalidDependency
	o.finishMail(inv)
	return nil
}

// finishRequest is finishOptions, and then adds where the request comes from.
func (o *submitOptions) finishRequest(inv *command.Invocation, defaultName string) error {
	if err := o.finishOptions(inv, defaultName); err != nil {
		return err
	}
	dir, err := syscall.Getwd() // Slurm records a path without links, and os.Getwd would take one from $PWD.
	if err != nil {
		return fmt.Errorf("cannot tell the current directory (%w); change to one that exists", err)
	}
	host, err := os.Hostname()
	if err != nil {
		return err
	}
	request := &o.request
	request.SubmitDir = dir
	request.SubmitHost = topology.ShortName(host)
	request.SubmitLine = commandLine(inv.Name, inv.Args)
	if err := userfile.ExpandPaths(request, inv.Warnf); err != nil {
		return err
	}
	return o.finishContainer(inv)
}

// finishMail gives a webhook its default --mail-type.
func (o *submitOptions) finishMail(inv *command.Invocation) {
	request := &o.request
	isWebhook := job.IsWebhook(request.MailUser)
	if isWebhook && !o.hasMailType && len(request.MailTypes) == 0 {
		request.MailTypes = job.DefaultWebhookTypes()
	}
	if !isWebhook && strings.Contains(request.MailUser, "/") {
		inv.Warnf("--mail-user is no mail address, and gets nothing; a webhook's URL starts with https:// or http://")
	}
}

func (o *submitOptions) finishShape(inv *command.Invocation) error {
	if err := o.readHostFileVariable(inv); err != nil {
		return err
	}
	if err := o.finishLayout(inv); err != nil {
		return err
	}
	shape := o.shape()
	shape.Nodes = parse.Distinct(o.hosts)
	hasTaskCount := shape.Tasks > 0
	if o.request.Batch && hasTaskCount && shape.MinNodes == 0 && len(shape.Nodes) > shape.Tasks {
		inv.Warnf("%d tasks cannot fill the %d nodes of --nodelist, so this takes the first %[1]d",
			shape.Tasks, len(shape.Nodes))
		shape.Nodes = shape.Nodes[:shape.Tasks]
	}
	if o.gpusPerSocket > 0 {
		if o.socketsPerNode == 0 {
			return errors.New("--gpus-per-socket needs --sockets-per-node too")
		}
		shape.GPUsPerNode = o.gpusPerSocket * o.socketsPerNode
	}
	if hasTaskCount && shape.Tasks < shape.MinNodes && len(shape.Nodes) <= shape.Tasks {
		inv.Warnf("%d tasks cannot fill %d nodes, so this takes %[1]d", shape.Tasks, shape.MinNodes)
		shape.MinNodes = shape.Tasks
		shape.MaxNodes = shape.Tasks
	}
	if o.useMinNodes {
		shape.MaxNodes = shape.MinNodes
	}
	return o.resources.finish(shape)
}

// readHostFileVariable takes the hosts from the file that $SLURM_HOSTFILE names, unless an option gave some.
// Unless --distribution is given, that file has a host for each task.
func (o *submitOptions) readHostFileVariable(inv *command.Invocation) (err error) {
	path := inv.Getenv("SLURM_HOSTFILE")
	if path == "" || len(o.hosts) > 0 {
		return nil
	}
	o.hosts, o.hostFile, err = parseNodeFile(path)
	if err != nil {
		return fmt.Errorf("$SLURM_HOSTFILE: %w", err)
	}
	layout := &o.shape().Layout
	layout.Kind = cmp.Or(layout.Kind, job.Arbitrary)
	return nil
}

// finishLayout gives an arbitrary distribution its hosts, and a plane its size.
func (o *submitOptions) finishLayout(inv *command.Invocation) error {
	shape := o.shape()
	layout := &shape.Layout
	switch {
	case layout.Kind == job.Arbitrary:
		if len(o.hosts) < max(1, shape.Tasks) {
			return fmt.Errorf("--distribution=arbitrary needs a host for each task, but has %d; "+
				"list them in --nodelist or in the file that $SLURM_HOSTFILE names", len(o.hosts))
		}
		shape.Tasks = cmp.Or(shape.Tasks, len(o.hosts))
		o.hosts = o.hosts[:shape.Tasks]
		layout.Hosts = o.hosts
	case layout.Kind == job.Plane && layout.Plane == 0:
		size, err := parse.Count(inv.Getenv("SLURM_DIST_PLANESIZE"))
		if err != nil {
			return errors.New("--distribution=plane needs a size, as in plane=2")
		}
		layout.Plane = size
	}
	return nil
}

// checkOutputs refuses an output file that would replace the job's input, its host file or one of the given sources.
func (o *submitOptions) checkOutputs(inv *command.Invocation, sources ...userfile.Source) error {
	if o.hostFile != "" {
		hostFile := userfile.Source{Role: "the host file", Path: userfile.Resolve(o.request.SubmitDir, o.hostFile)}
		sources = append([]userfile.Source{hostFile}, sources...)
	}
	return userfile.CheckOutputs(o.request, o.array, inv.Getenv("USER"), sources...)
}

// commandLine is a command as it is shown later, by sacct for one.
func commandLine(name string, args []string) job.CommandLine {
	return shorten(job.JoinCommand(append([]string{name}, args...)...).WithoutExportedValues())
}

// shorten cuts a text that is only ever shown to the length that the cluster stores.
func shorten[T ~string](text T) T {
	const ellipsis = "..."
	if len(text) <= job.MaxText {
		return text
	}
	kept := string(text[:job.MaxText-len(ellipsis)])
	return T(strings.ToValidUTF8(kept, "") + ellipsis)
}
