package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/facts/setup"
)

// profile writes where a host's time goes. What takes under a hundredth of it is summed.
func (t *Terminal) profile(p *setup.Profile) {
	var rows [][]string
	row := func(label string, took setup.Millis, remark string) {
		rows = append(rows, []string{label, fmt.Sprintf("%8s", took), remark})
	}
	if l := p.Login; l != nil {
		row("connect", l.Connect, "once a connection")
		row("login", l.KeyExchange+l.Auth+l.Session,
			fmt.Sprintf("key exchange %s, authentication %s, PAM and MOTD %s", l.KeyExchange, l.Auth, l.Session))
		row("shell", l.Shell, "each command that Ansible sends")
		if l.Become > 0 {
			row("become", l.Become, "each task")
		}
	}
	row("setup", p.Wall, fmt.Sprintf("CPU %s, Python %s, %.0f%% accounted for", p.CPU, p.Python,
		float64(100*p.Attributed()/p.Wall)))
	row("  interpreter start", p.Start, "")
	row("  imports", p.Imports, "")

	var small int
	var smallTime setup.Millis
	for _, c := range slices.SortedStableFunc(slices.Values(p.Collectors),
		func(a, b setup.Collector) int { return cmp.Compare(b.Time, a.Time) }) {
		if c.Time < p.Wall/100 && len(c.Steps) == 0 && !c.Unfinished {
			small, smallTime = small+1, smallTime+c.Time
			continue
		}
		row("  "+c.Name, c.Time, unfinished(c.Unfinished))
		for _, step := range c.Steps {
			var remarks []string
			if step.Count > 1 {
				remarks = append(remarks, fmt.Sprint(step.Count, " calls"))
			}
			if step.Kind == setup.Command {
				remarks = append(remarks, "including "+step.Spawn.String()+" to start it")
			}
			if step.Unfinished {
				remarks = append(remarks, unfinished(true))
			}
			row(fmt.Sprintf("    %s %.50s", step.Kind, cmp.Or(step.Name, "points")), step.Time, strings.Join(remarks, ", "))
		}
	}
	row(fmt.Sprintf("  %d other collectors", small), smallTime, "")
	row("  result and exit", p.Exit, "")
	t.say(2, bold, "Where the time goes")
	t.Table(4, rows)
}

func unfinished(is bool) string {
	if is {
		return "never ended"
	}
	return ""
}
