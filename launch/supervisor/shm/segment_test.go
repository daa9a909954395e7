package shm

import (
	"strings"
	"testing"
)

func TestSegmentsAreKnownByTheirWholeNames(t *testing.T) {
	for _, name := range strings.Fields(`sm_segment.n1.lab.1000.5a3f0001.12 vader_segment.n1.0 osc_rdma.n1.5a3f0001.4
		open_mpi.0007 mpich_shar_tmpA1b2C3 mpich_shm_1f3a_0 Intel_MPI_x9Yz01 nccl-vzIpS6 nccl-03v824
		nccl-shm-recv-1f3a-0-1-2 ucx_shm_posix_1f3a psm2_shm.1000000000000a0b0c0
		psm3_shm.996.0x8003b4103:fe80000000000000:98039b03000c56de.0`) {
		if !isSegmentName(name) {
			t.Errorf("%s is not taken for a segment", name)
		}
	}
	for _, name := range strings.Fields(`nccl-tests nccl-master nccl-2.21.tar.gz open_mpi.tar.gz sm_segment.c
		Intel_MPI_Benchmarks mpich_shm_test psm2_shm.log`) {
		if isSegmentName(name) {
			t.Errorf("%s is taken for a segment", name)
		}
	}
}
