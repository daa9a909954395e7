package gpuwatch

import (
	"bytes"
	"io"
	"io/fs"

	"skerry/topology"
)

// readKernel lists the machine's GPUs, and names those that have fallen off the bus.
func readKernel(root fs.FS, detect func() topology.Machine) report {
	machine := detect()
	found := report{machine: &machine}
	for _, gpu := range machine.GPUs {
		if isOffTheBus(root, gpu.Address) {
			found.cards = append(found.cards, card{gpu: gpu, fault: "it has fallen off the PCI bus"})
		}
	}
	return found
}

// isOffTheBus reports whether nothing answers at a PCI address. Such a card keeps its files, and every read of its
// configuration gives all ones. The vendor's id alone would not do, since that of a virtual function is all ones too.
func isOffTheBus(root fs.FS, address string) bool {
	const idsAndClass = 12 // These many bytes hold the ids, the command, the status, the revision and the class.
	file, err := root.Open("sys/bus/pci/devices/" + address + "/config")
	if err != nil {
		return false
	}
	defer file.Close()
	header := make([]byte, idsAndClass)
	if _, err := io.ReadFull(file, header); err != nil {
		return false
	}
	return bytes.Count(header, []byte{0xff}) == len(header)
}
