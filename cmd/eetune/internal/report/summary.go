package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/setup"
)

// A causeTotal sums one cause over a run's hosts.
type causeTotal struct {
	Cause        string
	Hosts, Fixed int
	Cost         setup.Millis
}

// byCause returns the costliest cause first.
func byCause(run Run) []causeTotal {
	totals := map[string]causeTotal{}
	add := func(f result.Finding, hosts int) {
		total := totals[f.Cause]
		total.Cause, total.Hosts, total.Cost = f.Cause, total.Hosts+hosts, total.Cost+f.Cost*setup.Millis(hosts)
		if f.Is(result.FixKept) {
			total.Fixed += hosts
		}
		totals[f.Cause] = total
	}
	for _, host := range run.Hosts {
		for _, f := range host.Findings {
			if host.SameAs == "" {
				add(f, 1)
			}
		}
	}
	for _, shared := range run.Findings {
		add(shared.Finding, len(shared.Hosts))
	}
	return slices.SortedFunc(maps.Values(totals), func(a, b causeTotal) int {
		return cmp.Or(cmp.Compare(b.Cost, a.Cost), strings.Compare(a.Cause, b.Cause))
	})
}

// savedByHost has, for each target, the measured gain of the changes that were kept.
func savedByHost(run Run) map[string]setup.Millis {
	gains := map[string]setup.Millis{}
	for _, host := range run.Hosts {
		if host.SameAs == "" && host.Improved() {
			gains[host.Name] = (host.Before.Median - host.After.Median).Round()
		} else if host.SameAs == "" {
			gains[host.Name] = 0
		}
	}
	return gains
}

func sum(gains map[string]setup.Millis) (total setup.Millis) {
	for _, gain := range gains {
		total += gain
	}
	return total.Round()
}

// tally reads like "3 hosts: 2 ok, 1 tuned".
func tally(run Run) string {
	counts := map[result.Status]int{}
	for _, host := range run.Hosts {
		counts[host.Status]++
	}
	var parts []string
	for _, status := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%s %s", humanize.Comma(int64(counts[status])), status))
	}
	return run.Count(len(run.Hosts)) + ": " + strings.Join(parts, ", ")
}

func (t *Terminal) summary(run Run, gains map[string]setup.Millis) {
	if totals := byCause(run); len(run.Hosts) > 1 && len(totals) > 0 {
		rows := [][]string{{"CAUSE", "HOSTS", "TIME LOST, ADDED UP OVER THESE HOSTS"}}
		for _, total := range totals {
			hosts := fmt.Sprint(total.Hosts)
			if total.Fixed > 0 {
				hosts += fmt.Sprintf(", fixed on %d", total.Fixed)
			}
			rows = append(rows, []string{total.Cause, hosts, total.Cost.String()})
		}
		t.Table(0, rows)
		t.blank()
	}
	if gain := sum(gains); gain > 0 {
		t.say(0, bold, "%s. Added up over the hosts, gathering facts now takes %s less.", tally(run), gain)
	} else if len(run.Hosts) > 0 {
		t.say(0, bold, "%s.", tally(run))
	}
	for _, note := range run.Notes {
		t.Say("%s", note)
	}
}
