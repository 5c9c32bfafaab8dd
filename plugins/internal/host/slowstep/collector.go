package slowstep

import (
	"cmp"
	"fmt"

	"github.com/eetune/eetune/facts/setup"
)

const (
	manyMounts     = 50
	manyInterfaces = 20
	// mountPolling is what Ansible's loop over the mounts sleeps on a healthy host.
	mountPolling setup.Millis = 200
)

func (d *diagnosis) collector(c setup.Collector) {
	rest, mounts, commands := c.Time, 0, 0
	for _, step := range c.Steps {
		switch step.Kind {
		case setup.Mount:
			mounts += step.Count
		case setup.Command:
			commands += step.Count
		}
	}
	// crowd is set where the collector is slow for the number of things that it looks at.
	var crowd charge
	switch {
	case mounts >= manyMounts:
		crowd = charge{cause: "many-mounts", culprit: fmt.Sprint(mounts, " mounts")}
	case c.Name == "network" && d.Profile.Interfaces >= manyInterfaces:
		crowd = charge{cause: "many-interfaces", culprit: fmt.Sprint(d.Profile.Interfaces, " interfaces")}
	}
	for _, step := range c.Steps {
		// Slow spawns are the open-file limit's doing, but a crowd's own threads slow them up to fourfold.
		usual := d.usualSpawn * setup.Millis(step.Count)
		if step.Kind == setup.Command && step.Spawn > usual && (crowd.cause == "" || step.Spawn >= 4*usual) {
			rest -= step.Spawn
		}
	}
	scripts := map[string]string{"local": "local-facts", "facter": "external-facts", "ohai": "external-facts"}[c.Name]

	var quick setup.Millis // steps that are too small to name
	var smallScripts []charge
	for _, step := range c.Steps {
		own, stuck := step.Time-step.Spawn, step.Unfinished && c.Unfinished
		blame := charge{cost: min(own, rest), culprit: step.Name, collector: c.Name, evidence: d.describe(step, c)}
		floor := d.floor
		if step.Kind != setup.Command && crowd.cause == "" {
			floor = d.callFloor
		}
		switch {
		case step.Kind == setup.Command && scripts != "" && own < d.floor && !stuck:
			blame.cause = scripts
			smallScripts = append(smallScripts, blame)
			continue
		case own < floor && !stuck, step.Name == "",
			crowd.cause != "" && !stuck && own/setup.Millis(step.Count) < d.floor/2 && step.Slowest < own/2:
			quick += own
			continue
		case step.Kind == setup.Lookup:
			blame.cause, blame.collector = "hostname-lookup", ""
			blame.data = map[string]string{"name": step.Name, "address": step.Detail}
		case step.Kind == setup.Mount:
			blame.cause = "dead-mount"
		default:
			blame.cause = cmp.Or(scripts, "slow-command")
		}
		rest -= blame.cost
		d.charges = append(d.charges, blame)
	}

	if mounts > 0 {
		rest -= mountPolling / 2
	}
	switch {
	case rest < d.floor:
	case crowd.cause != "":
		crowd.cost, crowd.collector = rest, c.Name
		crowd.evidence = fmt.Sprintf("the %s collector took %s and ran %d commands", c.Name, c.Time, commands)
		d.charges = append(d.charges, crowd)
	case len(smallScripts) > 1:
		// The profile names only the slowest few, so the others' time is charged too.
		for _, script := range smallScripts {
			rest -= script.cost
		}
		d.charges = append(append(d.charges, smallScripts...), charge{
			cause: scripts, cost: max(rest, 0), collector: c.Name,
			evidence: fmt.Sprintf("the %s collector took %s and ran %d commands", c.Name, c.Time, commands),
		})
	case rest-quick >= 2*d.floor || c.Unfinished && rest-quick >= d.floor:
		d.charges = append(d.charges, charge{
			cause: cmp.Or(scripts, "slow-command"), cost: rest - quick, collector: c.Name,
			culprit: "the " + c.Name + " collector",
			evidence: fmt.Sprintf("the %s collector %s in its own code: a file, a device or a user directory keeps it waiting",
				c.Name, spent(rest-quick, c.Unfinished)),
		})
	}
}

func (d *diagnosis) describe(step setup.Step, c setup.Collector) string {
	what := map[string]string{setup.Command: cmp.Or(step.Detail, step.Name), setup.Lookup: "looking up " +
		step.Name, setup.Mount: "statvfs on " + step.Name}[step.Kind]
	text := fmt.Sprintf("%s %s, in the %s collector", what, spent(step.Time-step.Spawn, step.Unfinished), c.Name)
	switch {
	case step.Unfinished && d.Profile.Stopped == setup.Flooded:
		text += "; it floods its output"
	case step.Count > 1:
		text += fmt.Sprintf(" (%d calls)", step.Count)
	}
	return text
}

func spent(took setup.Millis, unfinished bool) string {
	if unfinished {
		return "had not ended after " + took.String()
	}
	return "took " + took.String()
}

func (d *diagnosis) bytecode() {
	if p := d.Profile; p.Compile >= max(d.Preferences.MinGain, d.floor/4) {
		d.charges = append(d.charges, charge{
			cause: "bytecode", cost: p.Compile, perTask: p.Compile, culprit: p.Stdlib,
			evidence: fmt.Sprintf("compiling the files of %s that setup imports takes %s, in every task", p.Stdlib, p.Compile),
		})
	}
}
