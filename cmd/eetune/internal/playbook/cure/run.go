package cure

import (
	"encoding/json"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unique"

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
	// ownEnv has the environment variables that the trial set, which a local task can see.
	ownEnv map[string]bool
}

// A key names one task on one host in every run. A task that is included again is counted.
type key struct {
	play, where, host string
	nth               int
}

// An outcome is a result, whose values have been replaced by their hashes.
type outcome struct {
	playbook.Result
	key key
	// fields has a hash for each path into the result. The parts of a path are joined by pathSeparator.
	fields map[string]uint64
	// gathered is what setup gave, as JSON, which takes a tenth of the memory. factNames has those of any module.
	gathered  []byte
	factNames []string
	// skippedByCheck says that the task, or an item of it, would have run but for --check.
	skippedByCheck bool
}

const pathSeparator = "\x00"

func newRun(env []string) *run {
	r := &run{byKey: map[key]*outcome{}, counts: map[key]int{}, ownEnv: map[string]bool{}}
	for _, entry := range env {
		name, _, _ := strings.Cut(entry, "=")
		r.ownEnv[name] = true
	}
	return r
}

func (r *run) add(result playbook.Result) {
	k := key{result.Play, result.Where, result.Host, 0}
	r.counts[k]++
	k.nth = r.counts[k]
	o := &outcome{Result: result, key: k, fields: map[string]uint64{}, skippedByCheck: skippedByCheck(result.Values, result.Status == play.Skipped)}
	facts, _ := result.Values["ansible_facts"].(map[string]any)
	o.factNames = slices.Collect(maps.Keys(facts))
	if (play.TaskInfo{Action: result.Action}).Gathers() && facts != nil {
		env, _ := facts["ansible_env"].(map[string]any)
		maps.DeleteFunc(env, func(name string, _ any) bool { return r.ownEnv[name] })
		o.gathered, _ = json.Marshal(facts) // it was JSON a moment ago
		result.Values = nil                 // the rest says only how setup was called
	}
	flatten(o.fields, "", result.Values)
	o.Values = nil
	r.outcomes, r.byKey[k] = append(r.outcomes, o), o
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

var (
	seed = maphash.MakeSeed()
	// aboutTheRun are the parts of a result that say how long the module took, or how Ansible started it.
	aboutTheRun = regexp.MustCompile(`^(\x00results\x00\d+)?\x00(_ansible_\w+|warnings|deprecations|exception|module_stdout|module_stderr|elapsed|delta)$`)
	// sshGoodbye is what ssh adds to the output of a command that had a terminal.
	sshGoodbye = regexp.MustCompile(`(Shared c|C)onnection to \S+ closed\.\r?\n?`)
)

func flatten(fields map[string]uint64, path string, value any) {
	if strings.Count(path, pathSeparator) <= 3 && aboutTheRun.MatchString(path) {
		return
	}
	var text string
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			flatten(fields, path+pathSeparator+name, inner)
		}
	case []any:
		for i, inner := range value {
			if line, isText := inner.(string); !isText || line == "" || withoutGoodbye(line) != "" {
				flatten(fields, fmt.Sprint(path, pathSeparator, i), inner)
			}
		}
	case string:
		text = "=" + withoutGoodbye(value)
	default:
		text = fmt.Sprint(value)
	}
	fields[unique.Make(path).Value()] = maphash.String(seed, text)
}

func withoutGoodbye(text string) string {
	if !strings.Contains(text, "onnection to ") {
		return text
	}
	return sshGoodbye.ReplaceAllString(text, "")
}

func (r *run) first(is func(*outcome) bool) *outcome {
	if i := slices.IndexFunc(r.outcomes, is); i >= 0 {
		return r.outcomes[i]
	}
	return nil
}

func (o *outcome) failed() bool { return o.Status == "failed" || o.Status == "unreachable" }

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
		times, seen := verdict.Run{Wall: r.Recording.Wall, Tasks: map[verdict.TaskOnHost]play.Millis{}}, map[string]int{}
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
