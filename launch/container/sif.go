package container

// Apptainer keeps a Docker image's working directory in the SIF file that it makes, but does not act on it, and has no
// command that just prints it. This file reads that one part of the format.

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"io"
	"os"
)

const (
	sifMagic      = "SIF_MAGIC\x00"
	sifConfigName = "oci-config.json"
	// maxSIFObjects is well above the 48 that Apptainer makes room for.
	maxSIFObjects = 1024
)

// sifHeader starts a SIF file.
type sifHeader struct {
	_           [32]byte // This is a #! line.
	Magic       [10]byte
	_           [46]byte
	Objects     int64
	Descriptors int64 // It is the offset of the first sifDescriptor.
}

// sifDescriptor says where one object of a SIF file is.
type sifDescriptor struct {
	_            int32
	Used         bool
	_            [12]byte
	Offset, Size int64
	_            [40]byte
	Name         [128]byte
	_            [384]byte
}

func readSIFHeader(r io.Reader) (header sifHeader, ok bool) {
	err := binary.Read(r, binary.LittleEndian, &header)
	return header, err == nil && string(header.Magic[:]) == sifMagic
}

func isSIF(path string) bool {
	file, err := os.Open(path)
	if err != nil {
		return false
	}
	defer file.Close()
	_, ok := readSIFHeader(file)
	return ok
}

// sifWorkDir returns "/" for an image that names no directory, or is no SIF file.
func sifWorkDir(path string) string {
	file, err := os.Open(path)
	if err != nil {
		return "/"
	}
	defer file.Close()
	header, ok := readSIFHeader(file)
	if !ok {
		return "/"
	}
	table := io.NewSectionReader(file, header.Descriptors, maxSIFObjects*int64(binary.Size(sifDescriptor{})))
	for range header.Objects {
		var object sifDescriptor
		if binary.Read(table, binary.LittleEndian, &object) != nil {
			break
		}
		if !object.Used || string(bytes.TrimRight(object.Name[:], "\x00")) != sifConfigName {
			continue
		}
		var config struct{ WorkingDir string }
		text := io.NewSectionReader(file, object.Offset, min(max(object.Size, 0), maxImageFile))
		if json.NewDecoder(text).Decode(&config) == nil && config.WorkingDir != "" {
			return config.WorkingDir
		}
	}
	return "/"
}
