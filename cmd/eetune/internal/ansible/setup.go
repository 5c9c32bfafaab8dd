package ansible

import (
	"fmt"
	"strconv"
	"strings"
)

// SetupArguments are the setup module's arguments.
type SetupArguments struct {
	GatherSubset  []string `json:"gather_subset,omitempty"`
	GatherTimeout int      `json:"gather_timeout,omitempty"`
	FactPath      string   `json:"fact_path,omitempty"`
	Filter        []string `json:"filter,omitempty"`
}

// Flag spells the arguments as key=value, as older releases take no JSON there.
func (s SetupArguments) Flag() string {
	flag := "--args="
	for _, pair := range [][2]string{
		{"gather_subset", strings.Join(s.GatherSubset, ",")}, {"gather_timeout", strconv.Itoa(s.GatherTimeout)},
		{"fact_path", s.FactPath}, {"filter", strings.Join(s.Filter, ",")},
	} {
		if pair[1] != "" && pair[1] != "0" {
			flag += fmt.Sprintf("%s=%q ", pair[0], pair[1])
		}
	}
	return flag
}
