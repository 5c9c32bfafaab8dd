package loginconf

import (
	"fmt"

	"github.com/eetune/eetune/plugins"
)

// An entry is the last step of a route that applies a login class. Later steps inherit its limits.
type entry struct {
	user     string
	personal bool   // the step reads the user's ~/.login_conf too
	why      string // if user is not who a task runs as, or not who logs in
}

// entryOf finds whose class decides a task's limits, or declines if nobody's does.
func entryOf(s plugins.Subject) (entry, error) {
	route, task := s.Route, s.Facts
	if applies, class := becomeClass(route, task.UID == 0); applies && class != "" {
		return entry{}, plugins.Decline("become's flags name the login class %s, so no user's own class applies; "+
			"cap openfiles-cur there", class)
	} else if applies {
		return entry{
			user: task.User, personal: true,
			why: fmt.Sprintf("%s applies the class of %s, whoever logs in", route.Become, task.User),
		}, nil
	}
	if route.Jail != "" && route.LoginUser == "" {
		return entry{}, plugins.Decline("plain jexec never reads the jail's login.conf, so a cap there would do nothing; %s",
			jexecRemedy(route.Connection))
	}
	if !route.Relogin || route.LoginUser == "" {
		return entry{}, plugins.Decline("the %s connection does not log in, so no login class applies; "+
			"start Ansible under `limits -S -n %d`", route.Connection, s.Preferences.Nofile)
	}
	// sshd sets limits before it takes on the user's uid, and so sees only root's own file.
	e := entry{user: route.LoginUser, personal: route.Jail != "" || route.LoginUser == "root" || route.LoginUser == "toor"}
	if route.Become != "" && task.User != e.user {
		e.why = fmt.Sprintf("%s keeps the limits of %s, who logs in", route.Become, e.user)
	}
	return e, nil
}

func jexecRemedy(connection string) string {
	if connection == "jail" || connection == "iocage" {
		return "set ansible_user=root, which makes it jexec -U root"
	}
	return "the jail connection with ansible_user=root would read it; on this route, use the backend module-rlimit or wrapper"
}
