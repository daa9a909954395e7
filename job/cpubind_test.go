package job

import (
	"fmt"
	"strings"
	"testing"
)

func TestParseCPUBind(t *testing.T) {
	for text, want := range map[string]string{
		"": "{ false [] }", "none": "{ false [] }", "v,Core": "{cores true [] }", "rank,quiet": "{threads false [] }",
		"map_cpu:0,0x10*2,verbose":   "{threads true [[0] [16] [16]] map_cpu}",
		"mask_ldom=3,0xc":            "{ldoms false [[0 1] [2 3]] mask_ldom}",
		"mask_cpu:10000000000000001": "{threads false [[0 64]] mask_cpu}",
	} {
		if b, err := ParseCPUBind(text); err != nil || fmt.Sprint(b) != want {
			t.Errorf("%q gave %v and %v, want %s", text, b, err, want)
		}
	}
	for _, text := range []string{
		"corse", "0,1", "map_cpu:", "map_cpu:-1", "map_cpu:1*0", "map_cpu:1*99999999", "mask_cpu:0", "map_gpu:1",
		strings.Repeat("v,", 1<<20),
	} {
		if _, err := ParseCPUBind(text); err == nil {
			t.Errorf("%.40q was accepted", text)
		}
	}
}
