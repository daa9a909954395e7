package topology

import "testing"

func TestACardIsFoundByTheBestNameThatBothSidesHave(t *testing.T) {
	full := GPUID{UUID: "u1", Address: "a1", Path: "/p1"}
	for name, c := range map[string]struct {
		id   GPUID
		gpus []GPU
		want int
	}{
		"moved to another slot":  {full, []GPU{{UUID: "u2", Address: "a1"}, {UUID: "u1", Address: "a2"}}, 1},
		"replaced in its slot":   {full, []GPU{{UUID: "u2", Address: "a1", Path: "/p1"}}, -1},
		"not used since boot":    {full, []GPU{{Address: "a0", Path: "/p1"}, {Address: "a1", Path: "/p0"}}, 1},
		"known only by path":     {GPUID{Path: "/p1"}, []GPU{{Path: "/p0"}, {UUID: "u1", Path: "/p1"}}, 1},
		"its old path is listed": {full, []GPU{{Path: "/p1"}, {UUID: "u1", Path: "/p0"}}, 1},
		"gone":                   {full, nil, -1},
	} {
		if got := c.id.Find(c.gpus); got != c.want {
			t.Errorf("%s: found at %d, want %d", name, got, c.want)
		}
	}
}

func TestPretendCardsWithOnePathAreToldApart(t *testing.T) {
	gpus := []GPU{{Path: "/dev/zero"}, {Path: "/dev/null"}, {Path: "/dev/null"}}
	for i := range gpus {
		if got := IdentifyGPU(gpus, i).Find(gpus); got != i {
			t.Errorf("card %d is found at %d", i, got)
		}
	}
	last := IdentifyGPU(gpus, 2)
	shifted := last.Find(gpus[1:])
	absent := last.Find(gpus[:2])
	if shifted != 1 || absent != -1 {
		t.Errorf("the last card is found at %d without the first, and at %d without itself", shifted, absent)
	}
}
