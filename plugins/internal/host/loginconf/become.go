package loginconf

import (
	"path"
	"slices"
	"strings"

	"github.com/eetune/eetune/plugins"
)

// becomeClass reports whether become applies a login class, and names it unless it is the become user's own.
func becomeClass(route plugins.Route, toRoot bool) (applies bool, class string) {
	args := route.BecomeArgs
	// With become_exe set to "sudo su -", su runs last, whichever method is named.
	su := slices.IndexFunc(args, func(arg string) bool { return path.Base(arg) == "su" })
	switch {
	case route.Become == "doas":
		return true, ""
	case route.Become == "su" || route.Become == "sudo" && su >= 0:
		flags, class := readFlags(args[su+1:], "c")
		// -m and -l undo each other.
		last := strings.LastIndexAny(flags, "lm")
		keeps, login := last >= 0 && flags[last] == 'm', last >= 0 && flags[last] == 'l'
		return toRoot || !keeps && (login || class != ""), class
	case route.Become == "sudo":
		_, class := readFlags(args, "acCDghpRrTtUu")
		return class != "", strings.TrimPrefix(class, "-") // "-c -" is the user's own
	}
	return false, ""
}

// readFlags returns the short flags among args, with "-" as l, and the value of -c. The flags in withValue take one.
func readFlags(args []string, withValue string) (flags, class string) {
	for i := 0; i < len(args); i++ {
		letters, isFlag := strings.CutPrefix(args[i], "-")
		if !isFlag || strings.HasPrefix(letters, "-") {
			continue
		}
		at := strings.IndexAny(letters, withValue)
		switch {
		case letters == "":
			flags += "l"
		case at < 0:
			flags += letters
		default:
			value := letters[at+1:]
			if value == "" && i+1 < len(args) {
				i++
				value = args[i]
			}
			if flags += letters[:at]; letters[at] == 'c' {
				class = value
			}
		}
	}
	return flags, class
}
