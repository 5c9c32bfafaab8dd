//go:build kubernetes

package kubernetes_test

import (
	"slices"
	"testing"
)

// BenchmarkRestart applies and undoes the fix in turn, and reports the medians of the restarts that apply timed.
func BenchmarkRestart(b *testing.B) {
	s := newSite(b)
	s.deploy(b, workload{Name: "atlantis", Files: 300_000})
	var before, after []float64
	for b.Loop() {
		r := s.results(b, 0, "apply", "atlantis", "--yes", anyCost)["atlantis"]
		expect(b, r, "status", "tuned")
		before, after = append(before, r.Get("before.median_ms").Float()/1000), append(after,
			r.Get("after.median_ms").Float()/1000)
		s.eetune(b, 0, "undo", "atlantis", "--yes")
	}
	b.Logf("seconds before: %.1f; after: %.1f", before, after)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(before), "s-before")
	b.ReportMetric(median(after), "s-after")
	b.ReportMetric(median(before)/median(after), "times-faster")
}

func median(values []float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}
