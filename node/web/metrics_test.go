package web

import (
	"net/http/httptest"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	"skerry/node/report"
)

func TestPrometheusReadsTheMetricsWhateverTheNames(t *testing.T) {
	const name = "a\"b\\c\nd\té"
	status := report.Status{Leader: "n1", Queue: make([]report.UserQueue, 2)}
	status.Queue[0].User = name
	status.Queue[0].CPUs = 1 << 40
	status.Queue[1].User = "\xff"
	response := httptest.NewRecorder()
	if err := writeMetrics(response, status); err != nil {
		t.Fatal(err)
	}
	parser := expfmt.NewTextParser(model.LegacyValidation)
	families, err := parser.TextToMetricFamilies(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	cpus := families["skerry_user_cpus"].GetMetric()
	if len(cpus) != 2 || cpus[0].Label[0].GetValue() != name || cpus[0].Gauge.GetValue() != 1<<40 {
		t.Errorf("it read %v", cpus)
	}
}
