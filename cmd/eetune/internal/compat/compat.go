// Package compat fills in what plugins, plans and collections of version 1.0 leave unsaid.
// It is the only part of the controller that knows what their changes were about.
package compat

import (
	"strconv"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/inventory"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// Candidate gives a candidate that states no expectations those which it could rely on
// in 1.0: the open-file limit is its trial's, and the hard limit stays. The profile may be nil.
func Candidate(c plugins.Candidate, profile *setup.Profile) plugins.Candidate {
	if len(c.Expect) > 0 || profile == nil {
		return c
	}
	if c.Trial != nil && c.Trial.Nofile > 0 {
		c.Expect = append(c.Expect, plugins.Expectation{What: "a new task's open-file limit", Field: "profile.nofile", Equals: strconv.FormatInt(c.Trial.Nofile, 10)})
		c.Baseline = &plugins.Trial{Nofile: profile.Nofile}
	}
	c.Expect = append(c.Expect, plugins.Expectation{What: "the hard limit", Field: "facts.nofile_hard", Unchanged: true})
	return c
}

// FirstCollection is the version of the collection that cannot be asked what its host would be with other variables.
const FirstCollection = "1.0.0"

// With returns a host of that collection as it would be with vars in force.
func With(h inventory.Host, vars map[string]string) *inventory.Host {
	for name, value := range vars {
		switch name {
		case "ansible_python_interpreter":
			h.Interpreter = value
		case "ansible_python_module_rlimit_nofile":
			h.ModuleNofile, _ = strconv.ParseInt(value, 10, 64)
		case "eetune_gather_subset":
			h.Subset = strings.Split(value, ",")
		}
	}
	return &h
}
