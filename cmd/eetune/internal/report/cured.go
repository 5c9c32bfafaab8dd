package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
)

var cureStyles = map[result.CureState]style{
	result.CureKept: green, result.CureProven: green, result.CurePlanned: bold, result.CureOffered: yellow,
	result.CureRefused:  yellow,
	result.CureUnneeded: normal,
}

// cured writes a plan for a playbook, or what became of it. There may be neither.
func (t *Terminal) cured(c *result.Cured, d Detail) {
	if c != nil {
		t.cures(c, d)
		t.figure(c)
	}
}

func (t *Terminal) cures(c *result.Cured, d Detail) {
	for _, cure := range c.Cures {
		t.say(0, cureStyles[cure.State], "%s", cureHeadline(cure))
		if cure.Why != "" {
			t.say(2, normal, "%s", cure.Why)
		}
		if cure.State == result.CurePlanned || cure.State == result.CureOffered && cure.Predicted > 0 {
			t.say(2, normal, "it should save about %s of %s", cure.Predicted, c.Before)
		}
		if cure.State != result.CureRefused && cure.State != result.CureUnneeded && t.isNew(cure.Caution) {
			t.say(2, yellow, "%s", cure.Caution)
		}
		if len(cure.LostFacts) > 0 && cure.State != result.CureRefused {
			t.say(2, normal, "%s go: %s", english.Plural(len(cure.LostFacts), "fact", ""), wording.List(cure.LostFacts))
		}
		if d.Profiles && len(cure.After) > 0 {
			t.say(2, faint, "runs without it: %v; with it: %v", cure.Before, cure.After)
		}
		for _, differs := range cure.Differences {
			if differs.Accepted {
				t.say(2, yellow, "as you accepted, %q (%s) gives another %s", differs.Name, differs.Where, differs.Field)
			}
		}
		toBeWritten := cure.State == result.CurePlanned || cure.State == result.CureKept ||
			cure.State == result.CureProven && c.Lines == ""
		if toBeWritten && t.isNew(cure.Diff) {
			t.diff(4, cure.Diff)
		}
	}
	if len(c.Cures) > 0 {
		t.blank()
	}
	if c.Lines != "" {
		t.say(0, bold, "Put these lines into %s:", c.Config)
		t.diff(0, c.Lines)
		t.blank()
	}
	t.left(c, d)
}

func cureHeadline(c result.Cure) string {
	state := strings.ToUpper(string(c.State[:min(len(c.State), 1)])) + string(c.State[min(len(c.State), 1):])
	return strings.TrimSuffix(fmt.Sprintf("%s (%s): %s", state, c.Backend, c.Summary), ": ")
}

// left writes what only an edit of the playbook can cure, and what the trials could not compare.
func (t *Terminal) left(c *result.Cured, d Detail) {
	if c.Patch != "" {
		t.say(0, bold, "eetune edits no playbook. This patch, for `git apply`, gives a module a list in place of a loop; "+
			"it was not tried.")
		t.diff(0, c.Patch)
		t.blank()
	}
	const few = 3
	if left := slices.DeleteFunc(slices.Clone(c.Left), func(f result.PlaybookFinding) bool { return f.AtMost }); len(left) > 0 {
		t.say(0, bold, "Causes that are left, with a predicted saving; `eetune profile` has the advice:")
		for _, f := range left[:min(len(left), few)] {
			t.say(2, normal, "%s, %s: %s", f.Cost, strings.TrimSuffix(f.Cause+" at "+f.Where, " at "), f.Summary)
		}
		t.blank()
	}
	if len(c.Unproven) == 0 || c.After == 0 {
		return
	}
	t.say(0, bold, "Unproven, as their results could not be compared: %d of %s.", len(c.Unproven),
		english.Plural(c.Tasks, "task", ""))
	var reasons []string
	for _, task := range c.Unproven {
		if !slices.Contains(reasons, task.Why) {
			reasons = append(reasons, task.Why)
		}
	}
	for _, why := range reasons {
		var places []string
		for _, task := range c.Unproven {
			if task.Why == why {
				places = append(places, fmt.Sprintf("%s (%s)", task.Where, task.Name))
			}
		}
		if d.Profiles {
			t.say(2, normal, "%s: %s", why, strings.Join(places, ", "))
		} else {
			t.say(2, normal, "%s: %s", why, wording.List(places))
		}
	}
	t.blank()
}

// curedHeadline reads like "site.yml: 96 s before, 27 s after".
func curedHeadline(c *result.Cured) string {
	name := strings.Join(c.Playbooks, " and ")
	for _, cure := range c.Cures {
		refused := slices.DeleteFunc(slices.Clone(cure.Differences), func(d result.DifferentResult) bool { return d.Accepted })
		if c.After == 0 && len(refused) > 0 && len(cure.Before) > 0 && len(cure.After) > 0 {
			return fmt.Sprintf("%s: %s; with %s it is %.1f times as fast, but %s", name, c.Before, cure.Backend,
				float64(verdict.Median(cure.Before)/verdict.Median(cure.After)), english.Plural(len(refused), "result differs",
					"results differ"))
		}
	}
	if c.After == 0 {
		return fmt.Sprintf("%s: %s, with no gain to report", name, c.Before)
	}
	return fmt.Sprintf("%s: %s before, %s after, %.1f times as fast", name, c.Before, c.After, float64(c.Before/c.After))
}

// curedLabel says what the figures are those of.
func curedLabel(c *result.Cured) string {
	mode, hosts := "in real runs", english.Plural(len(c.Hosts), "host", "")
	if c.CheckMode {
		mode = "under --check"
	}
	if len(c.Hosts) < c.HostCount {
		hosts = fmt.Sprintf("%d of %d hosts", len(c.Hosts), c.HostCount)
	}
	label := fmt.Sprintf("Measured %s, on %s, in %s.", mode, hosts, english.Plural(c.Runs, "run", ""))
	if c.StopsAt != "" {
		label += fmt.Sprintf(" The task at %s fails only in check mode, so the tasks after it are neither timed nor proven.",
			c.StopsAt)
	}
	return label
}

func curedShares(c *result.Cured) (shares []timeShare) {
	if c.SavedOnHosts > 0 {
		shares = append(shares, timeShare{Name: "fixes on hosts",
			Remark: "saved this much, judging by a few runs", Time: c.SavedOnHosts})
	}
	for _, cure := range c.Cures {
		if cure.Saved > 0 {
			shares = append(shares, timeShare{Name: cure.Backend, Remark: "saved this much", Time: cure.Saved})
		}
	}
	return shares
}

// figure ends the output for a playbook.
func (t *Terminal) figure(c *result.Cured) {
	if c.Error != "" {
		t.say(0, red, "%s", c.Error)
	}
	if c.RecordingBefore == nil { // it is a plan, or the playbook failed
		return
	}
	t.say(0, bold, "%s", curedHeadline(c))
	if shares := curedShares(c); c.After > 0 && len(shares) > 1 {
		t.shares(shares, c.Before-c.After)
	}
	t.say(0, faint, "%s", curedLabel(c))
	t.blank()
}

func (t *Terminal) configChanges(changes []result.ConfigChange) {
	for i, c := range changes {
		if i == 0 || changes[i-1].File != c.File {
			t.say(0, bold, "%s%s", c.File, map[bool]string{true: ", for all your playbooks"}[c.ForUser])
		}
		drift := c.Drift
		c.Drift = ""
		if t.change(c.Entry); c.State != journal.Undone {
			t.diff(4, c.Lines)
		}
		if c.Outdated && c.ForUser {
			t.say(4, yellow, "outdated: another eetune has written it; `eetune enable --user` replaces it")
		} else if c.Outdated && c.State != journal.Undone {
			t.say(4, yellow, "outdated: its plugins are those of an older eetune; `eetune apply` replaces them, without a trial")
		}
		if c.NotInForce != "" {
			t.say(4, yellow, "not in force here: %s", c.NotInForce)
		}
		for line := range strings.Lines(drift) {
			t.say(4, yellow, "%s: %s", cmp.Or(map[journal.State]string{journal.Undone: "left as it is"}[c.State], "drifted"),
				strings.TrimSpace(line))
		}
	}
	if len(changes) > 0 {
		t.blank()
	}
}
