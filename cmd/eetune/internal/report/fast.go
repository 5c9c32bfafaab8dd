package report

import (
	"fmt"
	"time"

	"github.com/dustin/go-humanize/english"

	"github.com/eetune/eetune/cmd/eetune/internal/base/wording"
	"github.com/eetune/eetune/cmd/eetune/internal/report/result"
)

// FastUse lists the parts that were off, and the tasks that went without the fast connection.
func (t *Terminal) FastUse(use result.FastUse) {
	if !use.Loaded {
		t.Say("eetune: no task used the fast connection, as the command did not load it; " +
			"see whether it sets ANSIBLE_CONNECTION_PLUGINS itself.")
	}
	for _, part := range use.Off {
		if !part.ByChoice {
			t.Say("eetune: ran without %s: %s.", part.Name, part.Reason)
		}
	}
	if len(use.Fallbacks) == 0 {
		return
	}
	if use.Used {
		t.say(0, bold, "eetune: some tasks ran without the fast connection, at their usual speed.")
	} else {
		t.say(0, bold, "eetune: no task used the fast connection.")
	}
	for _, f := range use.Fallbacks {
		t.say(2, normal, "%s on %s: %s", english.Plural(f.Tasks, "task", ""), wording.List(f.Hosts), f.Reason)
	}
	t.Say("To see which tasks, add -v to ansible-playbook.")
}

// speedUps says what each of those on the controller has done in a run. Only a run without one could show its time.
func (t *Terminal) speedUps(all []result.SpeedUp) {
	if len(all) > 0 {
		t.say(0, bold, "Speed-ups on the controller:")
	}
	for _, each := range all {
		t.say(2, normal, "%-10s %s", each.Name, speedUpWords(each))
	}
}

func speedUpWords(s result.SpeedUp) string {
	spared, counts := map[string]string{
		"forks": "tasks that needed no worker", "templates": "Jinja texts that were not compiled again",
		"plugins": "plugins that were loaded once for all workers", "variables": "copies of facts that were not made again",
		"payloads": "modules that were not packed again",
	}[s.Name]
	switch {
	case s.Off != "":
		return "off: " + s.Off
	case !counts:
		return "on"
	}
	return fmt.Sprint(s.Spared, " ", spared)
}

func (t *Terminal) lingering(all []result.Lingering) {
	for _, l := range all {
		until := "a playbook is using them"
		if !l.Until.IsZero() {
			until = "until " + l.Until.Local().Format(time.TimeOnly)
		}
		t.Say("Logins are kept for %s (%s): %s", l.Folder, until, hostsOrNone(l.Hosts))
	}
	if len(all) > 0 {
		t.Command("To end them:", "eetune disconnect")
	}
}

// Disconnected says which kept logins have been ended.
func (t *Terminal) Disconnected(all []result.Lingering) {
	if len(all) == 0 {
		t.Say("No logins were being kept.")
	}
	for _, l := range all {
		if l.Until.IsZero() {
			t.Say("The logins for %s will end with the playbook that is using them: %s", l.Folder, hostsOrNone(l.Hosts))
		} else {
			t.Say("Ended the logins for %s: %s", l.Folder, hostsOrNone(l.Hosts))
		}
	}
}

func hostsOrNone(hosts []string) string {
	if len(hosts) == 0 {
		return "none is open"
	}
	return wording.List(hosts)
}
