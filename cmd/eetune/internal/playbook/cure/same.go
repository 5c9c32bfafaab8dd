package cure

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// newFailure says why a task fails in after that did in no run before, or returns "".
func newFailure(before []*run, after *run, change plugins.PlaybookChange) string {
	o := after.first(func(o *outcome) bool {
		return (o.failed() || o.Status == "ignored") && !slices.ContainsFunc(before, func(r *run) bool { return r.status(o.key) == o.Status })
	})
	if o == nil {
		return ""
	}
	for _, words := range slices.Sorted(maps.Keys(change.Failures)) {
		if strings.Contains(o.Complaint, words) {
			return fmt.Sprintf("with it, %s fails: %s", after.describe(o), change.Failures[words])
		}
	}
	if o.Status == "unreachable" {
		return fmt.Sprintf("with it, %s is unreachable at %s", o.Host, o.Where)
	}
	return fmt.Sprintf("with it, %s fails", after.describe(o))
}

const notRun = "not run"

func (r *run) status(k key) string {
	if o := r.byKey[k]; o != nil {
		return o.Status
	}
	return notRun
}

func steady(runs []*run, k key) bool {
	return !slices.ContainsFunc(runs, func(r *run) bool { return r.status(k) != runs[0].status(k) })
}

// otherStatus says which task has a status in r that it had in no run before, or returns "".
func otherStatus(before []*run, r *run, change plugins.PlaybookChange) string {
	for _, o := range slices.Concat(before[0].outcomes, r.outcomes) {
		was, now := before[0].status(o.key), r.status(o.key)
		if was != now && steady(before, o.key) && (!change.GathersOnce || !o.Implicit || now != notRun) {
			return fmt.Sprintf("with it, %s is %s, and without it %s", before[0].describe(o), now, was)
		}
	}
	return ""
}

// difference says how a run after differs in something on which all runs before agree, or returns "". It names fields, and no value.
func difference(before, after []*run, change plugins.PlaybookChange) string {
	varying := varyingFields(before)
	for _, r := range after {
		if why := otherStatus(before, r, change); why != "" {
			return why
		}
		for _, o := range r.outcomes {
			if o.NoLog || o.Status == play.Skipped || !steady(before, o.key) {
				continue
			}
			if field := varying[o.key.ofTask()].differing(before[0].byKey[o.key], o); field != "" {
				return fmt.Sprintf("with it, %s gives another %s", r.describe(o), field)
			}
			if fact := differingFact(before, o, len(change.LeaveOut) > 0); fact != "" {
				return fmt.Sprintf("with it, %s gives another %s", r.describe(o), fact)
			}
		}
	}
	return ""
}

func (k key) ofTask() key { k.host = ""; return k }

// varying has the paths of one task's result that differed between two runs without the cure, on any host.
// It is true for those whose parts came and went, as the files of a folder may.
type varying map[string]bool

func parent(path string) string { return path[:max(strings.LastIndex(path, pathSeparator), 0)] }

// unequal calls each with the paths at which two results differ, and whether both have the path.
func unequal(a, b *outcome, each func(path string, inBoth bool)) {
	for path, hash := range a.fields {
		if other, ok := b.fields[path]; !ok || other != hash {
			each(path, ok)
		}
	}
	for path := range b.fields {
		if _, ok := a.fields[path]; !ok {
			each(path, false)
		}
	}
}

func varyingFields(runs []*run) map[key]varying {
	all := map[key]varying{}
	for _, o := range runs[0].outcomes {
		v := all[o.key.ofTask()]
		if v == nil {
			v = varying{}
			all[o.key.ofTask()] = v
		}
		for _, r := range runs[1:] {
			if other := r.byKey[o.key]; other != nil && other.Status == o.Status {
				unequal(o, other, func(path string, inBoth bool) {
					if v[path] = v[path] || !inBoth; !inBoth && parent(path) != "" {
						v[parent(path)] = true
					}
				})
			}
		}
	}
	return all
}

func (v varying) covers(path string) bool {
	_, known := v[path]
	for ; !known && path != ""; path = parent(path) {
		known = v[parent(path)]
	}
	return known
}

// differing names the first field that differs. Only its first part is shown, as the deeper ones may be the user's data.
func (v varying) differing(before, after *outcome) string {
	var names []string
	unequal(before, after, func(path string, _ bool) {
		if parts := strings.Split(path, pathSeparator); !v.covers(path) && len(parts) > 1 {
			names = append(names, parts[1])
		}
	})
	if len(names) == 0 {
		return ""
	}
	return strings.Replace(slices.Min(names), "invocation", "argument to its module", 1)
}

// differingFact leaves facts that are gone aside if that is the cure's purpose.
func differingFact(before []*run, after *outcome, mayLose bool) string {
	now := after.facts()
	var old []setup.Facts
	for _, r := range before {
		facts := r.byKey[after.key].facts()
		maps.DeleteFunc(facts, func(name string, _ any) bool { _, still := now[name]; return mayLose && !still })
		old = append(old, facts)
	}
	if changed := setup.Changed(old, []setup.Facts{now}); len(changed) > 0 {
		parts := strings.Split(changed[0], ".")
		return strings.Join(parts[:min(len(parts), 2)], ".")
	}
	return ""
}

// unproven lists the tasks whose results cannot be compared on any host, and counts all tasks.
func unproven(runs []*run, checkMode bool) (list []result.Unproven, tasks int) {
	why, order := map[string]string{}, []*outcome{}
	for _, o := range runs[0].outcomes {
		var reason string
		switch {
		case o.skippedByCheck && checkMode:
			reason = result.SkippedByCheck
		case o.NoLog:
			reason = result.Hidden
		case o.Status == play.Skipped:
			reason = result.SkippedByWhen
		case !steady(runs, o.key):
			reason = result.Unsteady
		}
		// A task that `when` skips on some hosts is proven by the others.
		earlier, seen := why[o.Where]
		if !seen {
			order = append(order, o)
		}
		if !seen || earlier == result.SkippedByWhen || earlier == "" && reason != result.SkippedByWhen {
			why[o.Where] = reason
		}
	}
	for _, o := range order {
		if why[o.Where] != "" {
			list = append(list, result.Unproven{Name: runs[0].name(o), Where: o.Where, Why: why[o.Where]})
		}
	}
	return list, len(order)
}
