package topology

import "strings"

// GPU is one card. Users know it by its index in the node's list, and what is stored names it by its [GPUID].
type GPU struct {
	// Path is the card's device file.
	Path string `json:"path"`
	// Vendor is NVIDIA, AMD or empty.
	Vendor string `json:"vendor,omitzero"`
	// Model is the product's name in lower case, with its words joined by "_", as in "nvidia_a100-sxm4-80gb".
	Model string `json:"model,omitzero"`
	// UUID is empty if the driver does not tell it.
	UUID string `json:"uuid,omitzero"`
	// NUMA is the domain that the card is attached to, or -1 if that is not known.
	NUMA int `json:"numa,omitzero"`
	// Address is the card's place on the PCI bus, such as "0000:07:00.0".
	Address string `json:"address,omitzero" format:"2,optional"`
	// Memory is zero when it is not known.
	Memory Bytes `json:"memory,omitzero" format:"2,optional"`
	// WholeOnly says why a card offers no shares although its memory is known.
	WholeOnly WholeOnly `json:"whole_only,omitzero" format:"2,optional"`
	// Pretend says that there is no such card, and the settings have made it up for a test.
	Pretend bool `json:"pretend,omitzero" format:"2,optional"`
}

// These are the values of [GPU.Vendor].
const (
	NVIDIA = "nvidia"
	AMD    = "amd"
)

// WholeOnly is a reason for which a card is only given whole. The empty value is no reason.
type WholeOnly string

const (
	// Unreadable means that the card's memory cannot be read by process, so no job could be held to its share.
	Unreadable WholeOnly = "unreadable"
	// OneProcess means that the card's compute mode admits one process at a time, or none.
	OneProcess WholeOnly = "one_process"
	// SharingOff means that the node's settings say gpu_sharing = false.
	SharingOff WholeOnly = "sharing_off"
)

// Shard is how much of a GPU's memory one of Slurm's shards stands for.
const Shard = GiB

// ShardsFor is the number of shards that covers a share.
func ShardsFor(share Bytes) int64 { return int64((share + Shard - 1) / Shard) }

// Shareable reports whether several jobs may each have a part of the card's memory.
func (g GPU) Shareable() bool { return g.Memory > 0 && g.WholeOnly == "" }

// WithheldGPU is a card that the node has and does not offer.
type WithheldGPU struct {
	GPU    GPU         `json:"gpu"`
	Reason Withholding `json:"reason"`
}

// Withholding is a reason for which a card is not offered.
type Withholding string

const (
	// BuiltIn is the graphics part of a processor, which a job that asks for a GPU does not mean.
	BuiltIn Withholding = "built_in"
	// NoDeviceFile is a card that its driver lists, and whose file in /dev does not exist.
	NoDeviceFile Withholding = "no_device_file"
	// InMIGMode is a card that is divided into instances, so a job would get one of those, or nothing.
	InMIGMode Withholding = "mig"
	// DeviceUnknown is a card that only its vendor's tool lists, as in some containers, so it has no Path.
	DeviceUnknown Withholding = "device_unknown"
)

// UnknownNUMA is the [GPU.NUMA] of a card whose domain is not known. The kernel uses the same number.
const UnknownNUMA = -1

// Is reports whether a request for this type of GPU accepts g. The empty type accepts every card.
// Any other must match whole words of the model, so that "a10" does not accept an "a100". It may run words together,
// as "rtx4090" does.
func (g GPU) Is(gpuType string) bool {
	wanted := strings.Join(wordsOf(gpuType), "")
	if wanted == "" {
		return gpuType == ""
	}
	words := wordsOf(g.Model)
	for first := range words {
		if startsWithWords(wanted, words[first:]) {
			return true
		}
	}
	return false
}

// startsWithWords reports whether text is the first few of the words, run together.
func startsWithWords(text string, words []string) bool {
	for _, word := range words {
		rest, matches := strings.CutPrefix(text, word)
		if !matches || rest == "" {
			return matches
		}
		text = rest
	}
	return false
}

// wordsOf splits a name in lower case: "A100-SXM4" becomes "a100" and "sxm4".
func wordsOf(name string) []string {
	return strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return r == '-' || r == '_' || r == ' ' })
}
