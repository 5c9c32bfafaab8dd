// Package overhead finds the time that every task spends on reaching its module.
package overhead

import (
	"fmt"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-overhead", "finds what each task of a playbook pays for ssh and for starting Python",
	taskOverhead, noPipelining, noSharing)

func taskOverhead(s play.Summary) []plugins.PlaybookFinding {
	var modules int
	var took play.Millis
	wouldGain := func(h play.HostSummary) bool { return !s.Controller.Fast && !h.Fast && !h.CannotBeFast }
	for _, h := range s.Hosts {
		if wouldGain(h) {
			modules, took = modules+h.Modules, took+h.Parts.Time(play.Login, play.Overhead)
		}
	}
	if modules == 0 {
		return nil
	}
	removal := play.Removal{Kinds: []play.Kind{play.Login, play.Overhead}, Share: play.FastShare}
	if plain := hostsWhere(s, wouldGain); len(plain) < len(s.Hosts) {
		removal.Hosts = plain
	}
	return []plugins.PlaybookFinding{{
		Cause: "task-overhead", General: true,
		Summary: fmt.Sprintf("a module takes about %s to reach its host and start Python, and %d ran",
			took/play.Millis(modules), modules),
		Advice: "eetune's fast connection pays this once for each host, and the playbook needs no edit:\n" +
			"eetune run --fast -- ansible-playbook ...",
		Cure: playbook.Without(removal),
	}}
}

// noPipelining gives the setting that the connection reads, and none where that is on already.
func noPipelining(s play.Summary) []plugins.PlaybookFinding {
	overSSH := copiedModules(s, func(t play.TaskSummary) bool { return t.Local == 0 && t.PipeliningOn == 0 })
	local := copiedModules(s, func(t play.TaskSummary) bool { return t.Local > 0 && t.PipeliningOn == 0 })
	for i := range local {
		local[i].Advice = "Turn it on in ansible.cfg. The local connection does not read the section for ssh.\n[connection]\n" +
			"pipelining = true"
	}
	defeated := copiedModules(s, func(t play.TaskSummary) bool { return t.PipeliningOn > 0 })
	for i := range defeated {
		defeated[i].AtMost = true
		defeated[i].Advice = "The setting is on. A module that is not Python cannot be pipelined, and `eetune check` says what else defeats it."
	}
	return slices.Concat(overSSH, local, defeated)
}

// copiedModules returns one finding, if any of the tasks that match have copied their module.
func copiedModules(s play.Summary, matches func(play.TaskSummary) bool) []plugins.PlaybookFinding {
	// A task that copies files of its own still needs its temporary folder, and async always uploads its module.
	uploads, cleanups := play.Removal{Kinds: []play.Kind{play.Upload}, Share: 1}, play.Removal{
		Kinds: []play.Kind{play.Cleanup}, Share: 1,
	}
	var modules int
	for i, t := range s.Tasks {
		if t.Async || t.Parts.Time(play.Upload) == 0 || !matches(t) {
			continue
		}
		uploads.Tasks, modules = append(uploads.Tasks, i), modules+t.Modules
		if t.Action != "copy" && t.Action != "template" && t.Action != "unarchive" && t.Action != "script" {
			cleanups.Tasks = append(cleanups.Tasks, i)
		}
	}
	// The fast connection uploads no module, although Ansible may ask it to.
	hosts := hostsWhere(s, func(h play.HostSummary) bool { return !h.Fast && h.Parts.Time(play.Upload) > 0 })
	if modules == 0 || len(hosts) == 0 {
		return nil
	}
	cure := playbook.Without(uploads)
	if len(cleanups.Tasks) > 0 {
		cure.Without = append(cure.Without, cleanups)
	}
	return []plugins.PlaybookFinding{{
		Cause: "connection", Cure: cure, Hosts: hosts,
		Summary: fmt.Sprintf("pipelining is not in effect, so %d modules were each copied to their host before they ran",
			modules),
		Advice: "Turn it on in ansible.cfg, unless sudo there has requiretty.\n[ssh_connection]\npipelining = true",
	}}
}

// sharedShare is the part of a command's time that a shared connection spares: a
// login takes about six times the round trips of a new channel.
const sharedShare = 0.85

// quickCommand is a time in which no new login can be made. Such a host shares its connection through ssh_config.
const quickCommand play.Millis = 50

func noSharing(s play.Summary) []plugins.PlaybookFinding {
	kinds := []play.Kind{play.Login, play.Upload, play.Cleanup, play.Transfer}
	hosts := hostsWhere(s, func(h play.HostSummary) bool {
		_, others := h.Parts.Of(play.Upload, play.Cleanup, play.Transfer)
		took, commands := h.Parts.Time(kinds...), h.Modules+others
		return h.Unshared && commands > 1 && took/play.Millis(commands) > quickCommand
	})
	if len(hosts) == 0 {
		return nil
	}
	return []plugins.PlaybookFinding{{
		Cause: "connection", Hosts: hosts, Cure: playbook.Without(play.Removal{Hosts: hosts, Kinds: kinds, Share: sharedShare}),
		Summary: "ssh logs in anew for every command, as ssh_args has no ControlPersist",
		Advice: "Add these to your own ssh_args in ansible.cfg.\n" +
			"[ssh_connection]\nssh_args = -o ControlMaster=auto -o ControlPersist=60s",
	}}
}

func hostsWhere(s play.Summary, is func(play.HostSummary) bool) (names []string) {
	for _, h := range s.Hosts {
		if is(h) {
			names = append(names, h.Name)
		}
	}
	return names
}
