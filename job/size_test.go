package job

import (
	"reflect"
	"testing"
)

// Every voter keeps a Job for each one in the queue. The next size that Go allocates costs a long queue 13 MB more.
func TestAJobFitsItsClassOfAllocation(t *testing.T) {
	const class, header = 1408, 8
	if size := reflect.TypeFor[Job]().Size(); size > class-header {
		t.Errorf("a Job takes %d bytes; put what few jobs use behind a pointer", size)
	}
}
