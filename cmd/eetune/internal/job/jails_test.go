package job

import (
	"slices"
	"testing"
)

func TestJailsAreNamedAsTheyArePrinted(t *testing.T) {
	for pattern, want := range map[string]struct {
		forAnsible      string
		named, excluded []string
	}{
		"web@fbsd":       {"web@fbsd,fbsd", []string{"web@fbsd"}, nil},
		"db,web@fbsd":    {"web@fbsd,fbsd,db", []string{"web@fbsd"}, nil},
		"all,!web@fbsd":  {"all,!web@fbsd", nil, []string{"web@fbsd"}},
		"@retry.txt":     {"@retry.txt", nil, nil},
		"~web@.*,&stage": {"~web@.*,&stage", nil, nil},
	} {
		if c := parseJailChoice(pattern); c.withHosts() != want.forAnsible || !slices.Equal(c.named, want.named) ||
			!slices.Equal(c.excluded, want.excluded) {
			t.Errorf("%s gives %q, %+v", pattern, c.withHosts(), c)
		}
	}
}
