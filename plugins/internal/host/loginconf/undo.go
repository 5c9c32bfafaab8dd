package loginconf

import (
	"context"
	"slices"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/capfile"
)

// Undo keeps later edits in the text, and out of the database if nobody has compiled them yet.
func (backend) Undo(ctx context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	undo := plugins.Change{Summary: "take eetune's cap out of " + textPath + ", keeping later edits"}
	sys, err := survey(ctx, s)
	if err != nil {
		return undo, err
	}
	text, err := sys.textWithout(editOf(applied, textPath))
	if err != nil {
		return undo, err
	}
	if undo.Settings, err = sys.movesBack(applied.Settings, text); err != nil {
		return undo, err
	}
	db, err := sys.dbWithout(ctx, s, editOf(applied, dbPath), text)
	if err != nil {
		return undo, err
	}
	edits := []plugins.Edit{{Path: textPath, Before: sys.text, After: text}, {Path: dbPath, Before: sys.rawDB, After: db}}
	for _, edit := range edits {
		if edit.Before.Equal(edit.After) {
			continue
		}
		if err := sys.changeable("/etc", edit.Path); err != nil {
			return undo, err
		}
		undo.Files = append(undo.Files, edit)
	}
	return undo, nil
}

// editOf returns the change's edit of path, or an empty one.
func editOf(change plugins.Change, path string) plugins.Edit {
	if i := slices.IndexFunc(change.Files, func(e plugins.Edit) bool { return e.Path == path }); i >= 0 {
		return change.Files[i]
	}
	return plugins.Edit{}
}

func (sys *system) textWithout(applied plugins.Edit) (*plugins.Content, error) {
	before, err := parse(applied.Before)
	if err != nil {
		return nil, err
	}
	after, err := parse(applied.After)
	if err != nil {
		return nil, err
	}
	data, err := sys.file.Revert(before, after)
	if err != nil {
		return nil, plugins.Decline("%s: %v", textPath, err)
	}
	return &plugins.Content{Data: data}, nil
}

// dbWithout returns the database that goes with text, which is the present text less the cap.
func (sys *system) dbWithout(
	ctx context.Context, s plugins.Subject, applied plugins.Edit, text *plugins.Content,
) (*plugins.Content, error) {
	switch {
	case !sys.usesDB():
		return sys.rawDB, nil
	case sys.holds(applied.After):
		return applied.Before, nil
	case sys.holds(applied.Before):
		return sys.rawDB, nil
	}
	pending := sys.pending()
	if len(pending) == 0 && text.Equal(sys.text) {
		return sys.rawDB, nil
	}
	if len(pending) > 0 && !s.Options.Bool(rebuildOption) {
		return nil, staleDB(pending)
	}
	return compile(ctx, s.Admin, text)
}

// holds reports whether the live database has the same records as this one.
func (sys *system) holds(other *plugins.Content) bool {
	db, err := capfile.ReadDB([]byte(other.String()))
	return sys.rawDB.Equal(other) || err == nil && sys.db != nil && len(db.Differences(sys.db)) == 0
}

// movesBack returns to its old class each account that is still where the change
// put it. It declines if text would leave any other account without its class.
func (sys *system) movesBack(applied []plugins.Setting, text *plugins.Content) ([]plugins.Setting, error) {
	reverted, err := parse(text)
	if err != nil {
		return nil, err
	}
	var moves []plugins.Setting
	for _, a := range sys.accounts {
		name := classSetting(a.Name, "", "").Name
		if i := slices.IndexFunc(applied, func(s plugins.Setting) bool { return s.Name == name && s.After == a.Class }); i >= 0 {
			moves = append(moves, classSetting(a.Name, a.Class, applied[i].Before))
			continue
		}
		was, oldErr := sys.file.Class(a.User)
		now, newErr := reverted.Class(a.User)
		if a.Class != "" && oldErr == nil && (newErr != nil || now.Name != was.Name) {
			return nil, plugins.Decline("%s has since been put in class %s, which undo removes; "+
				"move the account with pw usermod -L first", a.Name, a.Class)
		}
	}
	return moves, nil
}
