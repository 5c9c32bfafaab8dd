package play

// Work divides the part of kind [OnController] among the kinds that nearly every run has.
// It is no list of parts, as a recording may have a million runs.
type Work struct {
	Fork       float32 `json:"fork,omitempty"`
	Variables  float32 `json:"variables,omitempty"`
	Facts      float32 `json:"facts,omitempty"`
	FactCache  float32 `json:"fact-cache,omitempty"`
	Template   float32 `json:"template,omitempty"`
	Compile    float32 `json:"compile,omitempty"`
	Keywords   float32 `json:"keywords,omitempty"`
	Plugins    float32 `json:"plugins,omitempty"`
	Build      float32 `json:"build,omitempty"`
	Include    float32 `json:"include,omitempty"`
	Scheduling float32 `json:"scheduling,omitempty"`
	Results    float32 `json:"results,omitempty"`
	Callback   float32 `json:"callback,omitempty"`
	Action     float32 `json:"action,omitempty"`
}

// workKinds has the order of Work's fields.
var workKinds = [...]Kind{
	Fork, Variables, Facts, FactCache, Template, Compile, Keywords, Plugins, Build, Include, Scheduling,
	Results, Callback, Action,
}

// workTimes has a time for each of workKinds.
type workTimes [len(workKinds)]Millis

// forking is the position of Fork.
const forking = 0

func (w *Work) times() (times workTimes) {
	for i, took := range [...]float32{
		w.Fork, w.Variables, w.Facts, w.FactCache, w.Template, w.Compile, w.Keywords, w.Plugins, w.Build, w.Include,
		w.Scheduling, w.Results, w.Callback, w.Action,
	} {
		times[i] = Millis(max(took, 0))
	}
	return times
}

func (t *workTimes) total() (sum Millis) {
	for _, took := range t {
		sum += took
	}
	return sum
}

func (t *workTimes) add(other workTimes, factor Millis) {
	for i, took := range other {
		t[i] += took * factor
	}
}

// divided returns the parts with the work taken out of the part of kind OnController, and in parts of its own.
func (parts Parts) divided(work workTimes) Parts {
	rest := find(parts, OnController)
	rest.Time = max(rest.Time-work.total(), 0)
	for i, took := range work {
		if took > 0 {
			parts = parts.Add([]Part{{Kind: workKinds[i], Time: took}})
		}
	}
	for i := range parts {
		parts[i].Time = parts[i].Time.Round()
	}
	return parts
}

// ControllerKinds returns the kinds of work that Ansible does on the controller for a task.
func ControllerKinds() []Kind {
	return append([]Kind{OnController, Lookup, Vault, YAML}, workKinds[:]...)
}

// Words says what Ansible is doing in a kind of work on the controller.
func (k Kind) Words() string {
	switch k {
	case Fork:
		return "starting and ending workers"
	case Variables:
		return "gathering each task's variables"
	case Facts:
		return "copying facts for each task"
	case FactCache:
		return "reading and writing the fact cache"
	case Template:
		return "rendering templates and conditions"
	case Compile:
		return "compiling Jinja"
	case Keywords:
		return "validating keywords and connection options"
	case Plugins:
		return "finding and loading plugins"
	case Build:
		return "building modules"
	case Include:
		return "loading roles and includes"
	case Scheduling:
		return "choosing each host's next task"
	case Results:
		return "passing on and storing results"
	case Callback:
		return "running callbacks"
	case Action:
		return "running the executor and action plugins"
	case Lookup:
		return "running lookups"
	case Vault:
		return "decrypting"
	case YAML:
		return "parsing YAML"
	case Inventory, InventoryHost:
		return "reading the inventory"
	case Loading:
		return "starting Python and Ansible"
	}
	return "other work"
}
