package cure

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
)

// newFailure says which task fails in after that did in no run before, or returns "". It shows the user Ansible's error.
func (t *trials) newFailure(before []*run, after *run, change plugins.PlaybookChange) string {
	o := after.first(func(o *outcome) bool {
		return o.broke() && !slices.ContainsFunc(before, func(r *run) bool { return r.status(o.key) == o.Status })
	})
	if o == nil {
		return ""
	}
	t.tellComplaint(o)
	for _, words := range slices.Sorted(maps.Keys(change.Failures)) {
		if strings.Contains(o.Complaint, words) {
			return fmt.Sprintf("%s fails: %s", after.describe(o), change.Failures[words])
		}
	}
	if o.Status == unreachable {
		return after.describe(o) + " cannot reach its host"
	}
	return after.describe(o) + " fails"
}

// A difference is a part of a task's result that a change has changed.
type difference struct {
	name, where, host string
	// field is the start of path. The rest is for the terminal alone, as it may be the user's data.
	field, path string
	was, now    value
}

// statusField stands for a task's status. Some modules have a field called status.
const statusField = "task-status"

// id is how --accept names it.
func (d difference) id() string { return d.where + ":" + d.field }

// A comparison holds runs with a change against runs without it.
type comparison struct {
	without, with []*run
	// These allow what a change is meant to do: leave out the gathering of later plays, and leave out facts.
	gathersOnce, mayLoseFacts bool
}

// differences lists what differs in a run with the change, although all runs without it agree. It has each field of a task once.
func (c comparison) differences() (all []difference) {
	first, varies, listed := c.without[0], c.varies(), map[string]bool{}
	for _, r := range c.with {
		for _, o := range slices.Concat(first.outcomes, r.outcomes) {
			was, now := first.byKey[o.key], r.byKey[o.key]
			if was != nil && o != was || !steady(c.without, o.key) {
				continue
			}
			var found []difference
			switch before, after := first.status(o.key), r.status(o.key); {
			case before != after && c.gathersOnce && o.Implicit && after == notRun:
			case before != after:
				found = []difference{{field: statusField, path: statusField, was: word(before), now: word(after)}}
			case !o.NoLog && o.Status != play.Skipped:
				found = append(c.differingFields(was, now, varies), c.differingFacts(now)...)
			}
			for _, d := range found {
				if d.where, d.host = o.Where, o.Host; !listed[d.id()] {
					if d.name = first.name(o); was == nil {
						d.name = r.name(o)
					}
					listed[d.id()], all = true, append(all, d)
				}
			}
		}
	}
	return all
}

func steady(runs []*run, k key) bool {
	return !slices.ContainsFunc(runs, func(r *run) bool { return r.status(k) != runs[0].status(k) })
}

// varies returns a test for the fields that differ from run to run anyway.
func (c comparison) varies() func(was, now *outcome, path string) bool {
	if len(c.without) > 1 {
		varying := varyingFields(c.without)
		return func(_, now *outcome, path string) bool { return varying[now.key.ofTask()].covers(path) }
	}
	// One run cannot show what varies, and the change itself may make a field vary.
	// So only digits may, as in a time or a counter.
	varying := varyingFields(c.with)
	return func(was, now *outcome, path string) bool {
		a, inFirst := was.fields[path]
		b, inSecond := now.fields[path]
		return inFirst && inSecond && (fileTime.MatchString(path) || a.shape == b.shape && varying[now.key.ofTask()].covers(path))
	}
}

// fileTime matches the times of a file. They never go back, so a further run without the change would only show that they vary.
var fileTime = regexp.MustCompile(`\x00[amc]time$`)

func (c comparison) differingFields(was, now *outcome, varies func(was, now *outcome, path string) bool) (found []difference) {
	var paths []string
	unequal(was, now, func(path string, _ bool) {
		_, still := now.fields[path]
		mayBeLost := c.mayLoseFacts && !still && strings.HasPrefix(path, pathSeparator+"ansible_facts")
		if !mayBeLost && !varies(was, now, path) {
			paths = append(paths, path)
		}
	})
	slices.Sort(paths)
	for _, path := range paths {
		parts := strings.Split(path, pathSeparator)[1:]
		// A part that has come or gone stands for all that is in it.
		if _, withParent := slices.BinarySearch(paths, parent(path)); !withParent {
			found = append(found, difference{field: fieldName(parts), path: strings.Join(parts, "."), was: was.fields[path],
				now: now.fields[path]})
		}
	}
	return found
}

// fieldName is the start of a path, without positions in lists, as in stat.nlink.
func fieldName(parts []string) string {
	if len(parts) > 2 && parts[0] == "results" { // of a loop
		parts = parts[2:]
	}
	parts = slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return strings.Trim(part, "0123456789") == "" })
	if len(parts) > 2 && parts[0] == "invocation" {
		return "invocation." + parts[2]
	}
	return strings.Join(parts[:min(len(parts), 2)], ".")
}

func (c comparison) differingFacts(after *outcome) (found []difference) {
	now := after.facts()
	var old []setup.Facts
	for _, r := range c.without {
		facts := r.byKey[after.key].facts()
		maps.DeleteFunc(facts, func(name string, _ any) bool { _, still := now[name]; return c.mayLoseFacts && !still })
		old = append(old, facts)
	}
	for _, path := range setup.Changed(old, []setup.Facts{now}) {
		parts := strings.Split(path, ".")
		found = append(found, difference{field: fieldName(parts), path: path, was: valueAt(old[0], parts),
			now: valueAt(now, parts)})
	}
	return found
}

// valueAt follows a path as far as it leads through maps.
func valueAt(facts setup.Facts, path []string) value {
	var at any = map[string]any(facts)
	for _, name := range path {
		fields, isMap := at.(map[string]any)
		if !isMap {
			break
		}
		var found bool
		if at, found = fields[name]; !found {
			return value{}
		}
	}
	return valueOf(at)
}

func (k key) ofTask() key { k.host = ""; return k }

// varying has the paths of one task's result that differed between two like runs, on any host.
// It is true for those whose parts came and went, as the files of a folder may.
type varying map[string]bool

func parent(path string) string { return path[:max(strings.LastIndex(path, pathSeparator), 0)] }

// unequal calls each with the paths at which two results differ, and whether both have the path.
func unequal(a, b *outcome, each func(path string, inBoth bool)) {
	for path, v := range a.fields {
		if other, ok := b.fields[path]; !ok || other.hash != v.hash {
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
