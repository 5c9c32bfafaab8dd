package loginconf

import (
	"context"
	"path"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/capfile"
)

// checkPersonal declines if a record "me" would override the cap. FreeBSD
// applies it after the class, from ~/.login_conf or else from login.conf itself.
func (p planner) checkPersonal(ctx context.Context, user account) error {
	source := path.Join("/", user.home, ".login_conf")
	me, settled, err := p.readPersonal(ctx, source, user)
	if err != nil {
		return err
	}
	if !settled {
		source = textPath
		me, _ = p.file.Personal()
	}
	if me.Soft.Set && me.Soft.Value != p.Preferences.Nofile {
		return plugins.Decline(`the record "me" in %s sets the soft limit to %s, which would override the cap; `+
			"change or remove it there", source, me.Soft)
	}
	return nil
}

// readPersonal reads a user's own file. Settled says that FreeBSD would look no further.
func (p planner) readPersonal(ctx context.Context, name string, user account) (me capfile.Class, settled bool, err error) {
	found, err := list(ctx, p.Admin, name, name+".db")
	if err != nil {
		return me, false, err
	}
	if info, ok := found.files[name]; ok && info.distrusted(user.UID, user.gid) != "" {
		return me, false, nil
	}
	for _, candidate := range []string{name + ".db", name} {
		info, ok := found.files[candidate]
		if !ok {
			continue
		}
		// Root does the reading, and a user can link any name to the password file.
		if info.links > 1 {
			return me, false, plugins.Decline("%s is a hard link, which is not read as root; make it a file of its own",
				candidate)
		}
		content, err := plugins.ReadFile(ctx, p.Admin, candidate)
		if err != nil {
			return me, false, err
		}
		data := []byte(content.String())
		if candidate != name {
			if db, err := capfile.ReadDB(data); err == nil {
				me, _ = db.Personal()
				return me, true, nil
			}
			continue
		}
		file, err := capfile.Parse(data)
		if err != nil {
			return me, false, plugins.Decline("%s: %v", name, err)
		}
		me, settled = file.Personal()
	}
	return me, settled, nil
}
