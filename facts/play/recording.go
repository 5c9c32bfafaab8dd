// Package play holds a recording of a playbook's run, and pure functions on it: where
// the time went, and how long the run would have taken if something had been different.
package play

import (
	"time"

	"github.com/eetune/eetune/facts/setup"
)

// Millis is a time in milliseconds.
type Millis = setup.Millis

// A Recording is one run of ansible-playbook. It holds names as they were written,
// places and times, and no arguments, results or values of variables.
type Recording struct {
	Began      time.Time `json:"began,omitzero"`
	Wall       Millis    `json:"wall_ms"`
	ExitStatus int       `json:"exit_status"`
	// Time divides Wall along the critical path: the runs that the end had to wait for.
	Time Split `json:"time_ms"`
	// ControllerTime divides Time.Controller.
	ControllerTime []Share `json:"controller_time,omitempty"`
	// Unfinished says that the recording stops before the playbook's end.
	Unfinished bool `json:"unfinished,omitempty"`
	// HostsFailed says that the recap counts a failed or unreachable host, which a wrapper script's status may not show.
	HostsFailed bool `json:"hosts_failed,omitempty"`
	// Damaged counts the events that could not be read, or that belong to others which are missing.
	Damaged int `json:"damaged,omitempty"`

	Controller Controller `json:"controller"`
	Plays      []Play     `json:"plays"`
	Tasks      []Task     `json:"tasks"`
	// Ending is what the main process did after it had started the last task.
	Ending     []Part `json:"ending,omitempty"`
	EndingWork Work   `json:"ending_work_ms,omitzero"`
}

// Controller describes the Ansible that ran.
type Controller struct {
	Ansible   string `json:"ansible"` // its version
	Forks     int    `json:"forks"`
	CPUs      int    `json:"cpus"`
	LibYAML   bool   `json:"libyaml"`
	CheckMode bool   `json:"check_mode,omitempty"`
	// Fast says that the fast connection and the speed-ups on the controller were on.
	Fast bool `json:"fast,omitempty"`
	// InventoryPlugins has the plugin that read each inventory source.
	InventoryPlugins map[string]string `json:"inventory_plugins,omitempty"`
	// CPU is that of the main process. Each run has its worker's.
	CPU Millis `json:"cpu_ms"`
}

// A Split says where time went.
type Split struct {
	Startup     Millis `json:"startup"`
	Controller  Millis `json:"controller"`
	Connection  Millis `json:"connection"`
	Modules     Millis `json:"modules"`
	Waits       Millis `json:"waits"`
	Unexplained Millis `json:"unexplained"`
}

// Total is the sum of the parts.
func (s Split) Total() Millis {
	return (s.Startup + s.Controller + s.Connection + s.Modules + s.Waits + s.Unexplained).Round()
}

// A Play is one play. With serial, it has several batches.
type Play struct {
	Name    string `json:"name"`
	Where   string `json:"where"`
	Batches int    `json:"batches"`
}

// TaskInfo is what is written in the playbook. A task under no_log has only its place.
type TaskInfo struct {
	Play      string `json:"play"`
	PlayIndex int    `json:"play_index"`
	Name      string `json:"name"`
	Action    string `json:"action"` // without its collection
	Role      string `json:"role,omitempty"`
	Where     string `json:"where"` // FILE:LINE
	NoLog     bool   `json:"no_log,omitempty"`
	// Implicit marks a play's own gathering of facts.
	Implicit  bool `json:"implicit,omitempty"`
	Async     bool `json:"async,omitempty"`
	Delegated bool `json:"delegated,omitempty"`
	Throttle  int  `json:"throttle,omitempty"`
	// LoopsOverName says that the loop's items go to the module's name, and to no other argument.
	LoopsOverName bool `json:"loops_over_name,omitempty"`
	// ConditionAt is the place of the import, block or role whose `when` the task inherits.
	ConditionAt string `json:"condition_at,omitempty"`
	// Conditions are all that it has or inherits, in the order in which Ansible tries them.
	Conditions []Condition `json:"conditions,omitempty"`
	// Tags leaves out those that are templates.
	Tags []string `json:"tags,omitempty"`
	// DependencyAt is the place in a meta/main.yml that has brought its role in.
	DependencyAt string `json:"dependency_at,omitempty"`
	// IncludeLoopAt is the place of an include with a loop that has brought it in.
	IncludeLoopAt string `json:"include_loop_at,omitempty"`
	// DelegatesToItem says that its loop's items name the hosts that it runs on.
	DelegatesToItem bool `json:"delegates_to_item,omitempty"`
}

// A Condition is one entry of a `when`.
type Condition struct {
	// On is what it is written on: the task, a block, an import, a role or a playbook.
	On    string `json:"on"`
	Where string `json:"where"`
	// Text is a number, which conditions with the same text share.
	Text int `json:"text"`
}

// Gathers reports whether the task gathers facts.
func (t TaskInfo) Gathers() bool { return t.Action == "gather_facts" || t.Action == "setup" }

// A Task is one task, with its runs on all hosts.
type Task struct {
	TaskInfo
	// Wall is the task's share of the critical path.
	Wall  Millis `json:"wall_ms"`
	Hosts []Run  `json:"hosts"`
}

// A Run is one task on one host.
type Run struct {
	Name string `json:"name"` // the host's
	// Status is ok, changed, skipped, failed, ignored, unreachable or [Unfinished].
	Status string `json:"status"`
	Start  Millis `json:"start_ms"`
	End    Millis `json:"end_ms"`
	// Step numbers the points at which all hosts wait for each other. Within a step they do not.
	Step     int  `json:"step"`
	Critical bool `json:"critical,omitempty"`

	// Parts is what the task's worker did. Before is what the main process did since it started the run before this one.
	Parts  []Part `json:"parts,omitempty"`
	Before []Part `json:"before,omitempty"`
	// Work divides the controller's own part in Parts, and WorkBefore that in Before.
	Work       Work `json:"work_ms,omitzero"`
	WorkBefore Work `json:"work_before_ms,omitzero"`
	// FalseCondition, counted from 1, is the one of its task's conditions that had it skipped.
	FalseCondition int `json:"false_condition,omitempty"`
	// NoWorker says that it ran in the main process, which did nothing else meanwhile.
	NoWorker bool `json:"no_worker,omitempty"`
	// Local and PipeliningOn are said of a run that copied a module: its connection was local; it did so despite the setting.
	Local        bool `json:"local,omitempty"`
	PipeliningOn bool `json:"pipelining_on,omitempty"`
	// Doing is the kind of work that an unfinished run was last seen at.
	Doing Kind   `json:"doing,omitempty"`
	CPU   Millis `json:"cpu_ms,omitempty"` // on the controller, ssh included

	Items      int `json:"items,omitempty"` // of its loop
	FactsBytes int `json:"facts_bytes,omitempty"`
	// Again says that the host's facts had been gathered before.
	Again bool `json:"again,omitempty"`
	// Unshared says that ssh was not told to keep its connection.
	Unshared bool `json:"unshared,omitempty"`
	// Fast says that all its modules ran over the fast connection, which timed them on the host.
	Fast bool `json:"fast,omitempty"`
	// CannotBeFast says that the fast connection does not cover its connection plugin, or does not fit this Ansible.
	CannotBeFast bool `json:"cannot_be_fast,omitempty"`
	// FellBack says what went without the fast connection, and why.
	FellBack []string `json:"fell_back,omitempty"`
}

// Statuses that the functions of this package act on.
const (
	Skipped    = "skipped"
	Changed    = "changed"
	Unfinished = "unfinished"
)

// A Part is the time spent on one kind of work.
type Part struct {
	Kind Kind `json:"kind"`
	// Name is the lookup or callback plugin, the inventory source, or the file of variables or of YAML.
	Name string `json:"name,omitempty"`
	// Variable is the one whose template was being rendered, and Where its place.
	Variable string `json:"variable,omitempty"`
	Where    string `json:"where,omitempty"`
	Time     Millis `json:"ms"`
	// Count is how often it happened. A recording of version 1.1 misses quick calls.
	Count int `json:"count,omitempty"`
}

// A Kind is a kind of work.
type Kind string

// Work on the controller. [Kind.Words] says what each is.
const (
	OnController  Kind = "controller" // all that is no part of its own; see [Work]
	Loading       Kind = "loading"    // Ansible imports itself, and reads its own YAML files
	Idle          Kind = "idle"       // the main process waits for its workers
	Template      Kind = "template"
	Variables     Kind = "variables" // merging and copying them
	Lookup        Kind = "lookup"
	Callback      Kind = "callback"
	Vault         Kind = "vault"
	YAML          Kind = "yaml"
	Inventory     Kind = "inventory"
	InventoryHost Kind = "inventory-host" // an inventory script, asked about one host
	Fork          Kind = "fork"
	Facts         Kind = "facts"
	FactCache     Kind = "fact-cache"
	Compile       Kind = "compile"
	Keywords      Kind = "keywords"
	Plugins       Kind = "plugins"
	Build         Kind = "build"
	Include       Kind = "include"
	Scheduling    Kind = "scheduling"
	Results       Kind = "results"
	Action        Kind = "action"
)

// Work on the connection.
const (
	// Login lasts from the start of ssh until it takes the module, and become has succeeded.
	// With the fast connection, it is the round trip.
	Login    Kind = "login"
	Overhead Kind = "overhead" // starting Python and importing the module; estimated from the host's quickest modules
	Upload   Kind = "upload"   // copying the module to the host, which pipelining spares
	Cleanup  Kind = "cleanup"
	Transfer Kind = "transfer" // the task's own files, and finding the interpreter
)

// Module is a module's own work.
const Module Kind = "module"

// Deliberate waits.
const (
	Pause Kind = "pause" // the pause module, a loop's pause, or a prompt
	Sleep Kind = "sleep" // a sleep in a command, or in wait_for
	Retry Kind = "retry" // the delay between retries
	Poll  Kind = "poll"  // the wait for the next poll, after an async job has ended
	Wait  Kind = "wait"  // an action's own waiting, as for a reboot
)

// ConnectionKinds returns the kinds of work on the connection.
func ConnectionKinds() []Kind { return []Kind{Login, Overhead, Upload, Cleanup, Transfer} }

func (s *Split) add(kind Kind, took Millis) {
	switch kind {
	case Login, Overhead, Upload, Cleanup, Transfer:
		s.Connection += took
	case Module:
		s.Modules += took
	case Pause, Sleep, Retry, Poll, Wait:
		s.Waits += took
	default:
		s.Controller += took
	}
}

// WaitKinds returns the kinds of deliberate waits.
func WaitKinds() []Kind { return []Kind{Pause, Sleep, Retry, Poll, Wait} }

func (k Kind) isOnController() bool {
	var s Split
	s.add(k, 1)
	return s.Controller > 0
}

func total(parts []Part) (took Millis) {
	for _, part := range parts {
		took += part.Time
	}
	return took
}

func find(parts []Part, kind Kind) *Part {
	for i := range parts {
		if parts[i].Kind == kind {
			return &parts[i]
		}
	}
	return &Part{Kind: kind}
}

// modules is how many modules a run has started. Version 1.1 counted each under the kind that it was first seen in.
func (r *Run) modules() int { return find(r.Parts, Login).Count + find(r.Parts, Module).Count }
