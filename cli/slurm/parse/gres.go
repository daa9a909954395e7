package parse

// This file reads what a job asks of GPUs, other generic resources and licences.

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"skerry/job"
	"skerry/topology"
)

// GPUs reads "[TYPE:]COUNT".
func GPUs(text string) (gpuType string, count int, err error) {
	if strings.Contains(text, ",") {
		return "", 0, severalGPUTypesError(text)
	}
	gpuType, digits, hasType := strings.Cut(text, ":")
	if !hasType {
		gpuType = ""
		digits = text
	}
	count, err = WholeNumber(digits)
	return gpuType, count, err
}

// GenericResources is the value of --gres: what a job wants on each of its nodes.
type GenericResources struct {
	// GPUType is that of the whole GPUs, or of the one whose Shards are wanted.
	GPUType string
	GPUs    int
	Shards  int
	Counted job.Quantities
}

// IsNone reports whether it asks for nothing, as "none" and "gpu:0" do.
func (g GenericResources) IsNone() bool { return g.GPUs == 0 && g.Shards == 0 && len(g.Counted) == 0 }

// Gres reads "none", or a list of "NAME[:TYPE][:COUNT]", also in the spellings "gres/gpu:2" and "gres/gpu=2".
func Gres(text string) (gres GenericResources, err error) {
	if strings.EqualFold(text, "none") {
		return gres, nil
	}
	var names []string
	for _, item := range SplitList(text) {
		item = strings.ReplaceAll(item, "=", ":")
		item = strings.TrimPrefix(item, "gres/")
		item = strings.TrimPrefix(item, "gres:")
		name, typeAndCount, _ := strings.Cut(item, ":")
		name = strings.ToLower(name)
		if slices.Contains(names, name) && (name == "gpu" || name == "shard") {
			return gres, severalGPUTypesError(text)
		}
		names = append(names, name)
		if err := gres.add(name, typeAndCount); err != nil {
			return gres, fmt.Errorf("%s: %w", job.InvalidGres, err)
		}
	}
	if gres.GPUs > 0 && gres.Shards > 0 {
		return gres, fmt.Errorf("%s: %w", job.InvalidGres, ErrShardsWithGPUs)
	}
	return gres, nil
}

// ErrShardsWithGPUs refuses a request for both.
var ErrShardsWithGPUs = errors.New("a job takes either whole GPUs or shards of one; " +
	"for whole ones of a least size, give --gpu-mem beside them")

func (g *GenericResources) add(name, typeAndCount string) error {
	itemType, count, err := typeAndCountOf(typeAndCount)
	switch {
	case err != nil:
		return err
	case name == "shard" && looksLikeSize().MatchString(typeAndCount):
		return fmt.Errorf("shards are counted, and each is 1 GiB; for a size, write --gpu-mem=%.40s", typeAndCount)
	case name == "gpu":
		g.GPUs = count
	case name == "shard":
		g.Shards = count
	case name == "mps" || name == job.GPUMemory.Name():
		return fmt.Errorf("there is no %s; ask for a share of a GPU with --gpu-mem=SIZE", name)
	case itemType != "":
		return fmt.Errorf("only GPUs have types, so write %.40s:COUNT", name)
	default:
		g.Counted, err = plus(g.Counted, job.CountedResource(topology.Counted{Name: name}), count)
		return err
	}
	if itemType != "" {
		g.GPUType = itemType
	}
	return nil
}

// These match what was meant as an amount, and so must not be taken for a type.
var (
	looksLikeCount = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^[-+]?[\d.]+$`)
	})
	looksLikeSize = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?i)^[\d.]+[mg](i?b)?$`)
	})
)

// typeAndCountOf reads what follows "NAME:". It differs from GPUs in that a missing count means one.
func typeAndCountOf(text string) (itemType string, count int, err error) {
	lacksCount := !looksLikeCount().MatchString(text) && !strings.Contains(text, ":")
	if lacksCount {
		return text, 1, nil
	}
	return GPUs(text)
}

// plus adds to a list, unless the count is zero. It refuses a bad name, and a list that has grown too long.
func plus(list job.Quantities, resource job.Resource, count int) (job.Quantities, error) {
	if count > 0 {
		list = list.Plus(job.Quantity{Resource: resource, Amount: int64(count)})
	}
	return list, list.Check(1)
}

func severalGPUTypesError(text string) error {
	return fmt.Errorf("a job takes GPUs of one type, not %.40q", text)
}

// GPUMemory reads the size of --gpu-mem, and rounds it up to whole MiB. Zero asks for nothing.
func GPUMemory(text string) (job.Bytes, error) {
	const leastWithoutUnit = 256 * topology.MiB // A driver takes about that much for any process.
	size, err := topology.ParseBytes(text)
	lacksUnit := strings.Trim(text, "0123456789. ") == ""
	if err == nil && lacksUnit && size > 0 && size < leastWithoutUnit {
		return 0, fmt.Errorf("a bare number counts MiB, and no program fits in %s; write %sG", size, text)
	}
	return job.Bytes(size.MiB()) * topology.MiB, err
}

// Licenses reads a list of "NAME[:COUNT]". Names match in any case.
func Licenses(text string) (licenses job.Quantities, err error) {
	if strings.Contains(text, "|") {
		return nil, fmt.Errorf("%s: a job cannot choose between licences; name one, or join several by commas",
			job.InvalidLicenses)
	}
	for _, item := range SplitList(strings.ReplaceAll(text, ";", ",")) {
		name, digits, hasCount := strings.Cut(strings.ReplaceAll(item, "=", ":"), ":")
		count := 1
		if hasCount {
			count, err = WholeNumber(digits)
		}
		if err == nil {
			licenses, err = plus(licenses, job.License(strings.ToLower(name)), count)
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", job.InvalidLicenses, err)
		}
	}
	return licenses, nil
}
