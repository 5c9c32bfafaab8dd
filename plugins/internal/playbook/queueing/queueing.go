// Package queueing finds hosts that wait: for a fork, for their batch, or for one slow host.
package queueing

import (
	"fmt"
	"slices"

	"github.com/eetune/eetune/facts/play"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/playbook"
)

// Backend is the diagnoser.
var Backend = playbook.Backend("playbook-queueing", "finds hosts that wait for a fork, a serial batch or one slow host",
	helpfulForks, serial, stragglers)

const (
	// mostForksPerCPU is about where the workers' memory and start-up outweigh the gain.
	mostForksPerCPU = 25
	// busy is the share of the controller's CPUs above which more forks only wait for those.
	busy = 0.75
)

// turnsWorthSharing is how many turns the hosts must take, for a second controller to be worth its upkeep.
const turnsWorthSharing = 4

func helpfulForks(s play.Summary) []plugins.PlaybookFinding {
	return slices.DeleteFunc(forks(s), func(f plugins.PlaybookFinding) bool {
		return f.Cure.Controllers > 1 && len(s.Hosts) < turnsWorthSharing*s.Controller.Forks
	})
}

func forks(s play.Summary) []plugins.PlaybookFinding {
	c, widest := s.Controller, 0
	for _, t := range s.Tasks {
		widest = max(widest, min(t.Runs, len(s.Hosts))/max(s.Plays[t.PlayIndex].Batches, 1))
	}
	if widest <= c.Forks || c.Forks < 1 {
		return nil
	}
	// The main process is one thread, so it can be the limit while CPUs are idle.
	working, main := s.Wall-s.Time.Startup, max(c.CPU-s.Time.Startup, 0)
	load := max(float64((main+s.WorkerCPU)/working)/float64(max(c.CPUs, 1)), float64(main/working))
	if wanted := min(widest, mostForksPerCPU*max(c.CPUs, 1)); load < busy && wanted > c.Forks {
		return []plugins.PlaybookFinding{{
			Cause: "forks", Cure: play.WhatIf{Forks: wanted},
			Summary: fmt.Sprintf("%d hosts take turns, as forks is %d", widest, c.Forks),
			Advice:  fmt.Sprintf("Raise it in ansible.cfg. More hosts are then changed at once.\n[defaults]\nforks = %d", wanted),
		}}
	}
	return []plugins.PlaybookFinding{{
		Cause: "forks", Cure: play.WhatIf{Controllers: 2},
		Summary: fmt.Sprintf("%d hosts take turns, as forks is %d; more forks are no cure, as the controller is %.0f%% busy",
			widest, c.Forks, 100*min(load, 1)),
		Advice: fmt.Sprintf("Run two slices of the inventory on two controllers, or use job slicing in AWX.\n"+
			"ansible-playbook --limit 'all[0:%d]' ...\nansible-playbook --limit 'all[%d:]' ...",
			len(s.Hosts)/2-1, len(s.Hosts)/2),
	}}
}

func serial(s play.Summary) (findings []plugins.PlaybookFinding) {
	for i, p := range s.Plays {
		if p.Batches > 1 && len(findings) < playbook.MostFindings {
			findings = append(findings, plugins.PlaybookFinding{
				Cause: "forks", Where: p.Where, Cure: play.WhatIf{OneBatch: []int{i}},
				Summary: fmt.Sprintf("serial runs the play %q in %d batches, and each waits for the one before",
					p.Name, p.Batches),
				Advice: "Keep serial for the tasks that take a host out of service, and move the others to a play without it.",
			})
		}
	}
	return findings
}

func stragglers(s play.Summary) []plugins.PlaybookFinding {
	var slow []string
	var worst play.HostSummary
	for _, h := range s.Hosts {
		// Equal hosts differ by a tenth or two, as they start in turn.
		if h.Excess > h.Typical/2 && h.Excess > 2*playbook.Noticeable*s.Wall {
			if slow = append(slow, h.Name); h.Excess > worst.Excess {
				worst = h
			}
		}
	}
	if len(slow) == 0 || len(slow) > (len(s.Hosts)+1)/2 {
		return nil
	}
	summary := fmt.Sprintf("all wait for %s, which took %s for what took the others %s",
		worst.Name, worst.Typical+worst.Excess, worst.Typical)
	if len(slow) > 1 {
		summary += fmt.Sprintf(", and for %d more", len(slow)-1)
	}
	return []plugins.PlaybookFinding{{
		Cause: "straggler", Summary: summary, Hosts: slow, Where: playbook.Where(s, worst.WorstTask), CheckHosts: true,
		Cure: play.WhatIf{TypicalHosts: slow},
		Advice: fmt.Sprintf("It lost the most in %s. Find out why it is slow; `eetune check %s` looks at the host itself.",
			playbook.Name(s.Tasks[worst.WorstTask]), worst.Name),
	}}
}
