package job

import (
	"slices"
	"testing"

	"github.com/eetune/eetune/plugins"
)

func TestPlansOfFormat1GetTheirExpectations(t *testing.T) {
	for backend, want := range map[string][]string{
		"pam-limits": {"profile.nofile", "facts.nofile_hard"}, "hosts-file": {"facts.nofile_hard"},
	} {
		saved, err := ReadPlan("../../../../testinfra/e2e/testdata/v1/" + backend + "/project/plan.json")
		if err != nil {
			t.Fatal(err)
		}
		got := saved.plans["web"].Planned()[0].Candidate.Expect
		if !slices.EqualFunc(got, want, func(e plugins.Expectation, field string) bool { return e.Field == field }) {
			t.Errorf("%s expects %+v, want %q", backend, got, want)
		}
	}
}
