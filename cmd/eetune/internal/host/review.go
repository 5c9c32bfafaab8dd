package host

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/eetune/eetune/cmd/eetune/internal/ansible/subset"
	"github.com/eetune/eetune/cmd/eetune/internal/host/tune"
	"github.com/eetune/eetune/cmd/eetune/internal/store/journal"
	"github.com/eetune/eetune/remote"
)

func (s *session) Review(ctx context.Context, p tune.Proposal) tune.Review {
	review := tune.Review{Change: p.Record.Change}
	if len(review.Change.Vars) > 0 && s.host.jail != "" {
		return tune.Review{Impossible: "it sets an Ansible variable, and the inventory does not have this host"}
	}
	if review.Change.OnSubject() {
		review.Recovery = s.undoCommand(p.Record.ID)
		if s.facts.Init == "" {
			review.Notes = []string{"neither systemd nor FreeBSD's rc can revert it at boot here, " +
				"so a reboot before it is proven would leave it in force"}
		}
	}
	if p.After != nil || review.Change.Vars[subset.Variable] != "" {
		s.reviewFacts(ctx, p, &review)
	}
	if !review.Change.OnSubject() && s.alreadySet(review.Change.Vars) {
		review.Impossible = "its variables are set already"
	}
	return review
}

// undoCommand is what takes a change back without eetune, from the machine's console.
func (s *session) undoCommand(id string) string {
	command := "sh " + journal.ScriptPath(s.facts.System().JournalDir, id)
	if jail := s.link.route.Jail; jail != "" {
		return "jexec " + remote.Quote(jail) + " " + command
	}
	return command
}

// alreadySet finds a subset that is proposed again because it does not reach the plays that were timed.
func (s *session) alreadySet(vars map[string]string) bool {
	settings, err := s.host.site.readSettings()
	if err != nil || vars[subset.Variable] == "" {
		return false
	}
	now := settings.Vars(s.host.site.key(s.host.spec))
	with := maps.Clone(now)
	maps.Copy(with, vars)
	return maps.Equal(now, with)
}

// reviewFacts lets a change take facts away from the playbooks that are shown to do without them, or from all if it is forced.
func (s *session) reviewFacts(ctx context.Context, p tune.Proposal, review *tune.Review) {
	site, spec := s.host.site, s.host.spec
	narrows := review.Change.Vars[subset.Variable] != ""
	var playbooks []string
	if len(site.Source.Playbooks) > 0 && (narrows || len(p.Before.Lost(p.After)) > 0) {
		use, err := site.factUse(ctx)
		switch {
		case err != nil:
			review.Unsafe = "cannot tell whether the playbook needs the lost facts: " + err.Error()
		case p.After == nil:
			review.Unsafe = "cannot tell whether the playbook needs the lost facts, as only a trial shows which they are"
		default:
			complete := p.Before != nil &&
				(len(spec.PlaySetup.GatherSubset) == 0 || slices.Equal(spec.PlaySetup.GatherSubset, []string{"all"}))
			// What is left out already was shown safe only for the playbooks of that time.
			review.Unsafe = subset.Danger(use, p.Before, p.After, complete && len(spec.PlaySetup.Filter) == 0 && !spec.Narrowed())
		}
		if review.Unsafe == "" {
			review.Notes = append(review.Notes, "safe: the playbook reads none of the lost facts")
		}
		for _, path := range site.Source.Playbooks {
			playbooks = append(playbooks, site.Project.Relative(path))
		}
	}
	if !narrows {
		return
	}
	if p.Forced {
		playbooks = []string{subset.Everywhere}
	}
	if len(playbooks) > 0 {
		review.Change.Vars = subset.Extend(review.Change.Vars, spec, playbooks)
	}
	review.Notes = append(review.Notes, subset.Reach(playbooks))
}

func (s *session) Warnings(ctx context.Context, changes []journal.Entry) (warnings []string) {
	spec := s.host.spec
	if len(spec.Subset) > 0 && spec.Narrowed() {
		warnings = append(warnings, "setup gathers only the subset "+strings.Join(spec.Setup().GatherSubset, ","))
	} else if len(spec.Subset) > 0 {
		warnings = append(warnings, "this time is for all facts. The host also has a quicker gather_subset, "+
			strings.Join(spec.Subset, ",")+": "+subset.Reach(spec.ExcludeIn))
	}
	for _, e := range changes {
		if read := s.host.site.ReadsLostFacts(ctx, e); read != "" && spec.Narrowed() {
			warnings = append(warnings, fmt.Sprintf("warning: the playbook reads %s, which %s leaves out; "+
				"`eetune undo --backend %[2]s` brings it back", read, e.Backend))
		}
	}
	return warnings
}

// ReadsLostFacts lists the facts that the playbooks read although a change has taken them away.
func (s *Site) ReadsLostFacts(ctx context.Context, e journal.Entry) string {
	if len(e.LostFacts) == 0 || len(s.Source.Playbooks) == 0 {
		return ""
	}
	use, err := s.factUse(ctx)
	if err != nil {
		return ""
	}
	return subset.ReadAmong(use, e.LostFacts)
}
