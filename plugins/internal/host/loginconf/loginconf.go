// Package loginconf is the backend that caps one user's open-file limit in FreeBSD's login.conf.
package loginconf

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/capfile"
	"github.com/eetune/eetune/plugins/internal/host/limitcap"
	"github.com/eetune/eetune/remote"
)

const (
	textPath = "/etc/login.conf"
	dbPath   = textPath + ".db"

	rebuildOption = "rebuild_stale_db"
)

// Backend is the planner, which is also a [plugins.Undoer].
var Backend plugins.Backend = backend{}

type backend struct{}

func (backend) Info() plugins.Info {
	return plugins.Info{
		Name:    "login-conf",
		Summary: "caps one user's soft open-file limit in FreeBSD's login.conf",
		Fixes:   []string{"nofile"},
		OS:      []string{"FreeBSD", "OpenBSD", "NetBSD", "DragonFly"}, // the others are told why not
		Rank:    10,
		Options: []plugins.Option{{
			Name: rebuildOption, Type: "bool", Default: "false",
			Help: "rebuild a login.conf.db that disagrees with login.conf, which activates pending edits",
		}},
	}
}

func (backend) Plan(ctx context.Context, s plugins.Subject, _ plugins.Finding) ([]plugins.Candidate, error) {
	if !s.Facts.System().LoginClasses {
		return nil, plugins.Decline("%s reads login.conf by other rules than FreeBSD, so the file is left alone", s.Facts.OS)
	}
	if err := limitcap.Lowers(s); err != nil {
		return nil, err
	}
	entry, err := entryOf(s)
	if err != nil {
		return nil, err
	}
	sys, err := survey(ctx, s)
	if err != nil {
		return nil, err
	}
	p := planner{Subject: s, system: sys, entry: entry}
	change, err := p.plan(ctx)
	if err != nil {
		return nil, err
	}
	return limitcap.Candidate(s, change), nil
}

type planner struct {
	plugins.Subject
	*system
	entry entry
}

func (p planner) plan(ctx context.Context) (plugins.Change, error) {
	var change plugins.Change
	user, err := p.account(p.entry.user)
	if err != nil {
		return change, err
	}
	class, pending, err := p.check(ctx, user)
	if err != nil {
		return change, err
	}
	edit, err := p.file.Cap(user.User, p.Preferences.Nofile, p.users())
	if err != nil {
		return change, plugins.Decline("%s: %v", textPath, err)
	}
	edited := &plugins.Content{Data: edit.Data}
	if mark := plugins.ManagedBy(p.text); mark != "" && !p.Preferences.Force {
		return change, plugins.Decline("%s says %q, so an edit would be overwritten; "+
			"use --force, or put these lines in its template:\n%s%s",
			textPath, mark, changedLines(p.text.String(), edited.String()), nextSteps(user, edit))
	}
	if edit.Assign {
		if err := p.changeable(passwdFiles...); err != nil {
			return change, err
		}
		change.Settings = []plugins.Setting{classSetting(user.Name, user.Class, edit.Class)}
	}
	// The candidate is compiled even where no database is in use: it is the one test that FreeBSD offers.
	db, err := compile(ctx, p.Admin, edited)
	if err != nil {
		return change, err
	}
	if !edited.Equal(p.text) {
		change.Files = append(change.Files, plugins.Edit{Path: textPath, Before: p.text, After: edited})
	}
	if p.usesDB() && !db.Equal(p.rawDB) {
		change.Files = append(change.Files, plugins.Edit{Path: dbPath, Before: p.rawDB, After: db})
	}
	change.Summary = fmt.Sprintf("cap the soft open-file limit of %s at %d in login class %s",
		user.Name, p.Preferences.Nofile, edit.Class)
	change.Notes = p.notes(user, class, edit, pending)
	return change, nil
}

// check declines unless a cap would work, and be all that changes. It returns
// the user's present class, and the classes with edits that a rebuild would activate.
func (p planner) check(ctx context.Context, user account) (class capfile.Class, pending []string, err error) {
	if err := p.changeable("/etc", textPath, dbPath); err != nil {
		return class, nil, err
	}
	for _, oddity := range p.file.Oddities() {
		if oddity.Breaks {
			return class, nil, plugins.Decline("%s is already broken; repair it first: %s", textPath, oddity)
		}
	}
	if class, err = p.file.Class(user.User); err != nil {
		return class, nil, plugins.Decline("%s is already broken; repair it first: %v", textPath, err)
	}
	if pending = p.pending(); len(pending) > 0 && !p.Options.Bool(rebuildOption) {
		return class, nil, staleDB(pending)
	}
	if p.entry.personal {
		if err := p.checkPersonal(ctx, user); err != nil {
			return class, nil, err
		}
	}
	soft, _ := class.Apply(capfile.Infinity, capfile.Infinity, capfile.Infinity)
	if soft < p.Preferences.Nofile || soft == p.Preferences.Nofile && len(pending) == 0 {
		return class, nil, plugins.Decline("%s already gives %s a soft limit of %d; "+
			"if tasks get more, look for a ulimit in a shell profile, or for rlimit_nofile or use_loginclass in sudoers",
			textPath, user.Name, soft)
	}
	return class, pending, nil
}

func staleDB(pending []string) error {
	return plugins.Decline("%s disagrees with %s about %s, so a rebuild would activate someone's pending edit; "+
		"review it and run `cap_mkdb %[2]s`, or set the option %[4]s of login-conf",
		dbPath, textPath, some(pending), rebuildOption)
}

func (p planner) notes(user account, class capfile.Class, edit capfile.Edit, pending []string) []string {
	notes := []string{fmt.Sprintf("overrides the soft limit of class %s (%s); the hard limit stays", class.Name, class.Soft)}
	if p.entry.why != "" {
		notes = append(notes, p.entry.why)
	}
	names := []string{user.Name}
	if edit.Assign {
		notes = append(notes, fmt.Sprintf("class %s is not %s's alone, so the account moves to %s, "+
			"which inherits all else from it", class.Name, user.Name, edit.Class))
	} else {
		for _, other := range p.accounts {
			if other.UID == user.UID && other.Class == user.Class && other.Name != user.Name {
				names = append(names, other.Name)
			}
		}
	}
	notes = append(notes, fmt.Sprintf("applies to new logins and cron jobs of %s, and to all that they start; "+
		"services started at boot keep their limits", strings.Join(names, " and ")))
	if len(pending) > 0 {
		notes = append(notes, "the rebuilt database also activates pending edits to "+some(pending))
	}
	for _, oddity := range p.file.Oddities() {
		notes = append(notes, fmt.Sprintf("%s, %s", textPath, oddity))
	}
	return notes
}

// classSetting is the class field of an account. The entry also holds a
// password hash, which is why it is cut on the target.
func classSetting(user, before, after string) plugins.Setting {
	return plugins.Setting{
		Name: "login class of " + user, Before: before, After: after,
		Get: fmt.Sprintf("/usr/sbin/pw usershow -n %s | cut -d: -f5", remote.Quote(user)),
		Set: fmt.Sprintf(`/usr/sbin/pw usermod -n %s -L "$1"`, remote.Quote(user)),
	}
}

// changedLines returns the run of lines in which after differs from before.
func changedLines(before, after string) string {
	was, now := slices.Collect(strings.Lines(before)), slices.Collect(strings.Lines(after))
	for len(was) > 0 && len(now) > 0 && was[0] == now[0] {
		was, now = was[1:], now[1:]
	}
	for len(was) > 0 && len(now) > 0 && was[len(was)-1] == now[len(now)-1] {
		was, now = was[:len(was)-1], now[:len(now)-1]
	}
	return strings.Join(now, "")
}

func nextSteps(user account, edit capfile.Edit) string {
	steps := "then run: cap_mkdb " + textPath
	if edit.Assign {
		steps += fmt.Sprintf(" && pw usermod -n %s -L %s", remote.Quote(user.Name), remote.Quote(edit.Class))
	}
	return steps
}

// some lists the first few names.
func some(names []string) string {
	const few = 4
	if len(names) <= few {
		return strings.Join(names, ", ")
	}
	return fmt.Sprintf("%s and %d more", strings.Join(names[:few], ", "), len(names)-few)
}
