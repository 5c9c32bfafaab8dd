package report

import (
	"fmt"
	"maps"
	"slices"
)

// Facts writes each host's facts.
func (t *Terminal) Facts(run Run) {
	for _, host := range run.Hosts {
		fmt.Fprintf(t.w, "%s  %s\n", t.paint(bold, Safe(host.Name)), t.paint(statusStyles[host.Status], string(host.Status)))
		switch known := host.Facts.(type) {
		case interface{ Table() [][]string }:
			t.Table(2, known.Table())
		case map[string]string:
			var rows [][]string
			for _, name := range slices.Sorted(maps.Keys(known)) {
				rows = append(rows, []string{name, known[name]})
			}
			t.Table(2, rows)
		default:
			t.say(2, statusStyles[host.Status], "%s", host.Error)
		}
		t.blank()
	}
	t.summary(run, nil)
}
