package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"skerry/topology"
)

// maxGPUs is the most on one node.
const maxGPUs = 256

type device struct{ model, path string }

// devices is what gres.conf says, by node. The empty name holds what it says of every node.
type devices struct {
	listed map[string][]device
	amd    map[string]bool
}

func (s *site) readDevices() devices {
	d := devices{map[string][]device{}, map[string]bool{}}
	for _, l := range s.gres {
		names := []string{""}
		if list := l.take("NodeName"); list != nil {
			names = s.hosts(list, list.value)
		}
		amd := strings.EqualFold(l.text("AutoDetect"), "rsmi")
		found := s.gpuFiles(l)
		for _, name := range names {
			d.listed[name], d.amd[name] = append(d.listed[name], found...), d.amd[name] || amd
			if len(d.listed[name]) > maxGPUs {
				s.fail(l[0].fault("a node has over %d GPUs", maxGPUs))
				return d
			}
		}
	}
	return d
}

func (s *site) gpuFiles(l line) (found []device) {
	if name := l.take("Name"); name == nil {
		return nil
	} else if !strings.EqualFold(name.value, "gpu") {
		l.take("File", "Count", "Type", "Flags", "Cores", "CPUs")
		name.drop("the only generic resource is gpu")
		return nil
	}
	l.take("Count", "Cores", "CPUs", "Links") // Each GPU's place in the machine is detected.
	model := l.text("Type")
	file := l.take("File", "Files")
	if file == nil {
		return nil
	}
	// File names take ranges as host lists do, in which a colon can stand in for the slash.
	paths, err := topology.Expand(strings.ReplaceAll(file.value, "/", ":"))
	if err != nil || !strings.HasPrefix(file.value, "/") {
		s.fail(file.fault("%.60q is not a list of devices, such as /dev/nvidia[0-3]", file.value))
	}
	for _, path := range paths {
		found = append(found, device{model, strings.ReplaceAll(path, ":", "/")})
	}
	return found
}

// declaredGPUs reads a node's "gpu:a100:2,gpu:2" as the type of each GPU.
func (s *site) declaredGPUs(l line) (models []string) {
	from := l.take("Gres")
	if from == nil {
		return nil
	}
	for item := range strings.SplitSeq(from.value, ",") {
		item, _, _ = strings.Cut(item, "(") // Its sockets.
		fields := slices.DeleteFunc(strings.Split(item, ":"), func(field string) bool { return field == "no_consume" })
		if len(fields) == 0 || !strings.EqualFold(fields[0], "gpu") {
			from.drop("of these, only GPUs are carried over")
			continue
		}
		count, err := strconv.Atoi(fields[len(fields)-1])
		if err != nil {
			count = 1
			fields = append(fields, "1")
		}
		if count < 0 || count > maxGPUs-len(models) {
			s.fail(from.fault("a node has from 0 to %d GPUs", maxGPUs))
			return nil
		}
		models = append(models, slices.Repeat([]string{strings.Join(fields[1:len(fields)-1], "_")}, count)...)
	}
	return models
}

// gpus is nil where detection gives the same.
func (s *site) gpus(n *node, d devices) (entries []string) {
	models := s.declaredGPUs(n.line)
	listed := slices.Concat(d.listed[""], d.listed[n.name])
	if len(listed) == 0 && strings.Join(models, "") != "" {
		// A type needs a device to be attached to, and the drivers number theirs in order.
		format := "/dev/nvidia%d"
		first := 0
		if d.amd[""] || d.amd[n.name] {
			format = "/dev/dri/renderD%d"
			first = 128
		}
		for i, model := range models {
			listed = append(listed, device{model, fmt.Sprintf(format, first+i)})
		}
		n.line.take("Gres").drop("carried over, but gres.conf names no devices, so check the paths in gpus")
	}
	// As in Slurm, slurm.conf says how many there are of each type, and gres.conf which.
	for _, gpu := range listed {
		at := slices.IndexFunc(models, func(model string) bool { return strings.EqualFold(model, gpu.model) })
		if at < 0 {
			at = slices.IndexFunc(models, func(model string) bool { return model == "" || gpu.model == "" })
		}
		if at >= 0 {
			entries = append(entries, strings.TrimPrefix(cmp.Or(gpu.model, models[at])+":"+gpu.path, ":"))
			models = slices.Delete(models, at, at+1)
		}
	}
	if len(listed) > 0 && len(models) > 0 {
		n.line.take("Gres").drop("gres.conf lists fewer devices than this, and only those are carried over")
	}
	return entries
}
