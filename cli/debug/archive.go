package debug

// This file gathers the parts of the archive within a deadline, and packs them.

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"skerry/job"
	"skerry/node/api"
)

// files is the contents of files, by their paths in the archive.
type files map[string][]byte

// part is something that the archive should have, and that can be fetched or fail by itself.
type part struct {
	// name completes the sentence "The archive lacks".
	name string
	// fetch may return some files together with an error. It need not heed its context.
	fetch func(context.Context) (files, error)
}

// archive is what has been gathered.
type archive struct {
	files files
	// missing lists the names of the parts that failed, by the error. One fault, such as a dead daemon, fails many.
	missing map[string][]string
	// refusal is set if the daemon does not allow this user to debug it.
	refusal error
}

// fetched is the result of a part's fetch.
type fetched struct {
	files files
	err   error
}

// collect fetches all parts at once, and returns when they are done or ctx ends. It leaves the goroutines of late
// parts behind, since nothing can interrupt one that reads from a hung disk.
func collect(ctx context.Context, parts []part) *archive {
	results := make([]chan fetched, len(parts))
	for i, p := range parts {
		results[i] = make(chan fetched, 1)
		go func() {
			files, err := p.fetch(ctx)
			results[i] <- fetched{files: files, err: err}
		}()
	}
	a := &archive{files: files{}, missing: map[string][]string{}}
	for i, p := range parts {
		a.add(p.name, await(ctx, results[i]))
	}
	return a
}

// await prefers a result that is ready to the end of ctx.
func await(ctx context.Context, result <-chan fetched) fetched {
	select {
	case r := <-result:
		return r
	case <-ctx.Done():
	}
	select {
	case r := <-result:
		return r
	default:
		return fetched{err: context.Cause(ctx)}
	}
}

func (a *archive) add(name string, result fetched) {
	maps.Copy(a.files, result.files)
	if result.err == nil {
		return
	}
	if api.Is(result.err, api.Denied) {
		a.refusal = result.err
	}
	why := result.err.Error()
	a.missing[why] = append(a.missing[why], name)
}

// missingLines says what the archive lacks and why, with a line for each error.
func (a *archive) missingLines() []string {
	var lines []string
	for why, names := range a.missing {
		lines = append(lines, job.Printable(strings.Join(names, ", ")+": "+why))
	}
	slices.Sort(lines)
	return lines
}

// pack makes the tar.gz, with all files beneath one directory. It adds missing.txt if anything is missing.
func (a *archive) pack(dir string) ([]byte, error) {
	all := maps.Clone(a.files)
	if lines := a.missingLines(); len(lines) > 0 {
		all["missing.txt"] = []byte("This archive lacks:\n- " + strings.Join(lines, "\n- ") + "\n")
	}
	var packed bytes.Buffer
	compressor := gzip.NewWriter(&packed)
	writer := tar.NewWriter(compressor)
	now := time.Now().Truncate(time.Second) // Rounded up, it would make tar warn of a time in the future.
	for _, name := range slices.Sorted(maps.Keys(all)) {
		header := &tar.Header{Name: path.Join(dir, name), Mode: 0o600, Size: int64(len(all[name])), ModTime: now}
		if err := writer.WriteHeader(header); err != nil {
			return nil, err
		}
		if _, err := writer.Write(all[name]); err != nil {
			return nil, err
		}
	}
	if err := writer.Close(); err != nil {
		return nil, err
	}
	if err := compressor.Close(); err != nil {
		return nil, err
	}
	return packed.Bytes(), nil
}
