package cure

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/eetune/eetune/cmd/eetune/internal/base/verdict"
	"github.com/eetune/eetune/cmd/eetune/internal/playbook"
	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/facts/setup"
)

// A run is one run of the playbook, with its results in the form in which they are compared.
type run struct {
	playbook.Observed
	outcomes []*outcome
	byKey    map[key]*outcome
	counts   map[key]int
	// ownEnv has the environment variables that a trial sets, which a local task can see.
	ownEnv map[string]bool
	// realConfig, if set, puts the name of ansible.cfg in the place of the file that the trial read.
	realConfig *strings.Replacer
	// resumed, unless it is zero, is when the run ended, in an apply that was then interrupted.
	resumed time.Time
}

// A key names one task on one host in every run. A task that is included again is counted.
type key struct {
	play, where, host string
	nth               int
}

// Statuses of a task, beside those of package play.
const (
	failed      = "failed"
	ignored     = "ignored"
	unreachable = "unreachable"
	notRun      = "not run"
)

// An outcome is a result, whose values are in the form in which they are compared.
type outcome struct {
	playbook.Result
	key key
	// fields has each part of the result by its path. The parts of a path are joined by pathSeparator.
	fields map[string]value
	// gathered is what setup gave, as JSON, which takes a tenth of the memory. factNames has those of any module.
	gathered  []byte
	factNames []string
	// skippedByCheck says that the task, or an item of it, would have run but for --check.
	skippedByCheck bool
	// sharesRemoteTmp is a route's finding that the become user has the login user's remote_tmp.
	sharesRemoteTmp bool

	// These two are set by followCheckMode.
	doubt           doubt
	afterUndoneWork bool
}

func newRun() *run {
	return &run{byKey: map[key]*outcome{}, counts: map[key]int{}, ownEnv: map[string]bool{configVariable: true}}
}

func (r *run) ignoreEnv(env []string) {
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		r.ownEnv[name] = true
	}
}

func (r *run) add(result playbook.Result) {
	k := key{result.Play, result.Where, result.Host, 0}
	r.counts[k]++
	k.nth = r.counts[k]
	o := &outcome{
		Result: result, key: k, fields: map[string]value{},
		skippedByCheck:  skippedByCheck(result.Values, result.Status == play.Skipped),
		sharesRemoteTmp: result.Action == routeAction && sharesRemoteTmp(result.Values),
	}
	facts, _ := result.Values["ansible_facts"].(map[string]any)
	o.factNames = slices.Collect(maps.Keys(facts))
	if (play.TaskInfo{Action: result.Action}).Gathers() && facts != nil {
		env, _ := facts["ansible_env"].(map[string]any)
		maps.DeleteFunc(env, func(name string, _ any) bool { return r.ownEnv[name] })
		o.gathered, _ = json.Marshal(facts) // it was JSON a moment ago
		result.Values = nil                 // the rest says only how setup was called
	}
	r.flatten(o.fields, "", result.Values)
	o.Values = nil
	r.outcomes, r.byKey[k] = append(r.outcomes, o), o
}

func sharesRemoteTmp(values map[string]any) bool {
	items, _ := values["results"].([]any)
	return values["shares_remote_tmp"] == true || slices.ContainsFunc(items, func(item any) bool {
		inner, _ := item.(map[string]any)
		return sharesRemoteTmp(inner)
	})
}

func (o *outcome) facts() (facts setup.Facts) {
	_ = json.Unmarshal(o.gathered, &facts) // without any, they stay nil
	return facts
}

// skippedByCheck tells such a skip from one by `when`, for which Ansible gives its reason.
func skippedByCheck(values map[string]any, skipped bool) bool {
	if items, looped := values["results"].([]any); looped {
		return slices.ContainsFunc(items, func(item any) bool {
			inner, _ := item.(map[string]any)
			return skippedByCheck(inner, inner["skipped"] == true)
		})
	}
	return skipped && values["skip_reason"] == nil && values["skipped_reason"] == nil
}

func (r *run) status(k key) string {
	if o := r.byKey[k]; o != nil {
		return o.Status
	}
	return notRun
}

func (r *run) keepOnly(is func(*outcome) bool) {
	r.outcomes = slices.DeleteFunc(r.outcomes, func(o *outcome) bool { return !is(o) })
}

// hosts lists those that have an outcome.
func (r *run) hosts() (names []string) {
	for _, o := range r.outcomes {
		names = append(names, o.Host)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *run) first(is func(*outcome) bool) *outcome {
	if i := slices.IndexFunc(r.outcomes, is); i >= 0 {
		return r.outcomes[i]
	}
	return nil
}

func (o *outcome) failed() bool { return o.Status == failed || o.Status == unreachable }

// broke also counts a failure that the playbook ignores.
func (o *outcome) broke() bool { return o.failed() || o.Status == ignored }

// failures returns the task that ended the playbook for each host that failed.
func (r *run) failures() (last []*outcome) {
	for _, host := range r.Failed {
		for _, o := range slices.Backward(r.outcomes) {
			if o.Host == host && o.failed() {
				last = append(last, o)
				break
			}
		}
	}
	return last
}

// name is the task's name as it is written, with no variable filled in.
func (r *run) name(o *outcome) string {
	if o.Name != "" {
		return o.Name
	}
	if r.Recording != nil && !o.NoLog {
		for _, t := range r.Recording.Tasks {
			if t.Where == o.Where || t.Implicit && o.Implicit {
				return t.Name
			}
		}
	}
	return o.Action
}

func (r *run) describe(o *outcome) string {
	return fmt.Sprintf("%q (%s) on %s", r.name(o), o.Where, o.Host)
}

// timesOf returns runs as the verdict takes them.
func timesOf(runs []*run) (all []verdict.Run) {
	for _, r := range runs {
		times, seen := verdict.Run{Wall: r.Recording.Wall, Startup: r.Recording.Time.Startup}, map[string]int{}
		times.Tasks = map[verdict.TaskOnHost]play.Millis{}
		for _, t := range r.Recording.Tasks {
			place := fmt.Sprint(t.PlayIndex, " ", t.Where)
			seen[place]++
			for _, on := range t.Hosts {
				times.Tasks[verdict.TaskOnHost{Task: fmt.Sprint(place, " ", seen[place]), Host: on.Name}] += on.End - on.Start
			}
		}
		all = append(all, times)
	}
	return all
}
