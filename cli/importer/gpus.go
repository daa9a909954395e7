package importer

// This file works out each node's gpus key. In Slurm, the Gres of a node's line in slurm.conf says how many GPUs of
// each type it has, and gres.conf says which device files they are.

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// maxGPUs is the most GPUs that one node may have. It keeps a mistyped count or range from filling memory.
const maxGPUs = 256

// everyNode stands in for a node's name, for the lines of gres.conf that name no node.
const everyNode = ""

// gpuDevice is the device file of one GPU.
type gpuDevice struct {
	model string // This is Slurm's Type, and may be empty.
	path  string
}

func sizeOfDevices(devices []gpuDevice) int {
	size := 0
	for _, device := range devices {
		size += len(device.model) + len(device.path)
	}
	return size
}

// gresConf is what gres.conf says about GPUs. The keys of its maps are the names of nodes, or everyNode.
type gresConf struct {
	devices map[string][]gpuDevice
	isAMD   map[string]bool
}

func (c *converter) readGres() gresConf {
	gres := gresConf{devices: map[string][]gpuDevice{}, isAMD: map[string]bool{}}
	for _, l := range c.gresLines {
		names := []string{everyNode}
		if list := l.use("NodeName"); list != nil {
			names = c.hosts(list)
		}
		isAMD := strings.EqualFold(l.useValue("AutoDetect"), "rsmi")
		devices := c.devicesOnLine(l)
		if !c.charge(len(names)*sizeOfDevices(devices), l.head()) {
			return gres
		}
		for _, name := range names {
			if isAMD {
				gres.isAMD[name] = true
			}
			gres.devices[name] = append(gres.devices[name], devices...)
			if len(gres.devices[name]) > maxGPUs {
				c.fail(l.head().errorf("a node has over %d GPUs", maxGPUs))
				return gres
			}
		}
	}
	return gres
}

// devicesOnLine returns the GPUs that one line of gres.conf lists.
func (c *converter) devicesOnLine(l line) []gpuDevice {
	name := l.use("Name")
	if name == nil {
		return nil
	}
	if !strings.EqualFold(name.value, "gpu") {
		l.use("Count", "Type", "Flags", "Cores", "CPUs") // The Gres of each node has its count.
		files := l.use("File", "Files")
		if why := whyNotCounted(name.value); why != "" {
			name.markDropped(why)
		} else if files != nil {
			files.markDropped("a resource is only counted, and no job is kept off its device")
		}
		return nil
	}
	l.use("Count", "Cores", "CPUs", "Links") // These are not needed, since each GPU's place in the machine is detected.
	model := l.useValue("Type")
	files := l.use("File", "Files")
	if files == nil {
		return nil
	}

	// File names have ranges as host lists do. A host list cannot hold a slash, so a colon stands in for it.
	expanded, err := c.expand(strings.ReplaceAll(files.value, "/", ":"), files)
	if err != nil || !strings.HasPrefix(files.value, "/") {
		c.fail(files.errorf("%.60q is not a list of devices, such as /dev/nvidia[0-3]", files.value))
	}
	var devices []gpuDevice
	for _, path := range expanded {
		devices = append(devices, gpuDevice{model: model, path: strings.ReplaceAll(path, ":", "/")})
	}
	return devices
}

// gpusOf returns a node's gpus key, whose items are PATH or MODEL:PATH. It is nil where detection gives the same.
func (c *converter) gpusOf(n *node, gres gresConf) []string {
	declared := n.line.use("Gres")
	models := c.declaredModels(declared)
	devices := slices.Concat(gres.devices[everyNode], gres.devices[n.name])
	if !c.charge(sizeOfNames(models)+sizeOfDevices(devices), n.line.head()) {
		return nil
	}

	namesAModel := slices.ContainsFunc(models, func(model string) bool { return model != "" })
	switch {
	case len(devices) == 0 && c.forModel:
		devices = guessDevices(models, false)
	case len(devices) == 0 && namesAModel:
		// The config file can give a model only together with a device.
		devices = guessDevices(models, gres.isAMD[everyNode] || gres.isAMD[n.name])
		declared.markDropped("gres.conf names no devices for these GPUs, so check the paths that gpus assumes")
	case len(devices) == 0 && len(models) > 0:
		declared.markDropped("gres.conf names no devices for these GPUs, so a node offers all that it has")
	}

	var gpus []string
	for _, device := range devices {
		i := matchingModel(models, device)
		if i < 0 {
			continue // As in Slurm, a device beyond what the node's line declares is not offered.
		}
		gpu := device.path
		if model := cmp.Or(device.model, models[i]); model != "" {
			gpu = model + ":" + device.path
		}
		gpus = append(gpus, gpu)
		models = slices.Delete(models, i, i+1)
	}
	if len(devices) > 0 && len(models) > 0 {
		declared.markDropped("gres.conf lists fewer devices than this, and only those are carried over")
	}
	return gpus
}

// declaredModels reads a Gres such as "gpu:a100:2,gpu:1", which may be nil. It returns the model of each GPU, which
// is empty where the Gres names none.
func (c *converter) declaredModels(gres *setting) []string {
	if gres == nil {
		return nil
	}
	var models []string
	for item := range strings.SplitSeq(gres.value, ",") {
		model, count, isGPU := parseGresItem(item)
		if !isGPU {
			continue
		}
		if count < 0 || count > maxGPUs-len(models) {
			c.fail(gres.errorf("a node has from 0 to %d GPUs", maxGPUs))
			return nil
		}
		for range count {
			models = append(models, model)
		}
	}
	return models
}

// parseGresItem parses NAME[:TYPE][:no_consume][:COUNT][(SOCKETS)].
func parseGresItem(item string) (model string, count int, isGPU bool) {
	item, _, _ = strings.Cut(item, "(")
	fields := strings.Split(item, ":")
	fields = slices.DeleteFunc(fields, func(field string) bool { return field == "no_consume" })
	if len(fields) == 0 || !strings.EqualFold(fields[0], "gpu") {
		return "", 0, false
	}
	last := len(fields) - 1
	count, err := strconv.Atoi(fields[last])
	if err != nil {
		return strings.Join(fields[1:], "_"), 1, true
	}
	return strings.Join(fields[1:last], "_"), count, true
}

// guessDevices gives each GPU the device file that it usually has, since the drivers number theirs in order.
func guessDevices(models []string, isAMD bool) []gpuDevice {
	const firstRenderNode = 128
	var devices []gpuDevice
	for i, model := range models {
		path := fmt.Sprintf("/dev/nvidia%d", i)
		if isAMD {
			path = fmt.Sprintf("/dev/dri/renderD%d", firstRenderNode+i)
		}
		devices = append(devices, gpuDevice{model: model, path: path})
	}
	return devices
}

// matchingModel returns the index of the declared GPU that a device is, or -1. It prefers one of the same model.
// Otherwise either of the two must have no model.
func matchingModel(models []string, device gpuDevice) int {
	i := slices.IndexFunc(models, func(model string) bool { return strings.EqualFold(model, device.model) })
	if i >= 0 {
		return i
	}
	return slices.IndexFunc(models, func(model string) bool { return model == "" || device.model == "" })
}
