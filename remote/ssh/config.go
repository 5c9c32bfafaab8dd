package ssh

import (
	"cmp"
	"net"
	"os"
	"os/user"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// defaultTimeout is Ansible's.
const defaultTimeout = 10 * time.Second

// A config is what "ssh -G" printed for one host.
type config struct {
	// text is kept whole and searched on demand, because a map for each of
	// thousands of hosts would take several times the memory.
	text string
	args []string // ssh's arguments, the destination last
}

// all returns every value of an option, whose name is in lower case.
func (c *config) all(name string) []string {
	var values []string
	for _, rest := range strings.Split(c.text, "\n"+name+" ")[1:] {
		value, _, _ := strings.Cut(rest, "\n")
		values = append(values, value)
	}
	return values
}

// get returns an option's value, with "none" as empty.
func (c *config) get(name string) string {
	if values := c.all(name); len(values) > 0 && values[0] != "none" {
		return values[0]
	}
	return ""
}

func (c *config) on(name string) bool {
	value := c.get(name)
	return value != "" && value != "no" && value != "false"
}

func (c *config) number(name string) int {
	n, _ := strconv.Atoi(c.get(name)) // absent is zero
	return n
}

func (c *config) list(name string) []string { return strings.Split(c.get(name), ",") }

func (c *config) address() string { return net.JoinHostPort(c.get("hostname"), c.get("port")) }

func (c *config) timeout() time.Duration {
	return cmp.Or(time.Duration(c.number("connecttimeout"))*time.Second, defaultTimeout)
}

func (c *config) via() string { return cmp.Or(c.get("proxyjump"), c.get("proxycommand")) }

// firstHop names the server that first sees a connection, and may limit how many log in at once.
func (c *config) firstHop() string { return cmp.Or(c.via(), c.address()) }

// methods returns the ways to authenticate, in the order in which ssh tries them.
func (c *config) methods() []string {
	const usual = "gssapi-with-mic,hostbased,publickey,keyboard-interactive,password"
	return strings.Split(cmp.Or(c.get("preferredauthentications"), usual), ",")
}

func (c *config) endpoint() Endpoint {
	return Endpoint{
		Host:        c.get("hostname"),
		Port:        c.number("port"),
		User:        c.get("user"),
		Via:         c.via(),
		Multiplexed: c.on("controlmaster") && c.on("controlpersist"),
		Persist:     time.Duration(c.number("controlpersist")) * time.Second,
		Omitted:     c.omitted(),
	}
}

func (c *config) omitted() string {
	names := []string{"localforward", "remoteforward", "dynamicforward", "tunnel", "forwardx11", "permitlocalcommand"}
	for _, name := range names {
		if c.on(name) {
			return name
		}
	}
	return ""
}

// localUser comes from passwd and not from $HOME, because that is where ssh looks up ~.
var localUser = sync.OnceValue(func() *user.User {
	if u, err := user.Current(); err == nil {
		return u
	}
	return &user.User{Username: os.Getenv("USER"), HomeDir: os.Getenv("HOME"), Uid: strconv.Itoa(os.Getuid())}
})

var (
	token    = regexp.MustCompile(`%.`)
	variable = regexp.MustCompile(`\$\{\w+\}`)
)

// expand replaces the tokens that "ssh -G" leaves in place.
func (c *config) expand(s string) string {
	return token.ReplaceAllStringFunc(s, func(t string) string {
		switch t[1] {
		case '%':
			return "%"
		case 'h':
			return c.get("hostname")
		case 'n':
			return c.alias()
		case 'k':
			return cmp.Or(c.get("hostkeyalias"), c.alias())
		case 'p':
			return c.get("port")
		case 'r':
			return c.get("user")
		case 'u':
			return localUser().Username
		case 'i':
			return localUser().Uid
		case 'd':
			return localUser().HomeDir
		case 'l', 'L':
			name, _ := os.Hostname()
			if t[1] == 'L' {
				name, _, _ = strings.Cut(name, ".")
			}
			return name
		}
		return t
	})
}

func (c *config) hasUnknownToken(s string) bool {
	return slices.ContainsFunc(token.FindAllString(s, -1), func(t string) bool { return c.expand(t) == t })
}

// alias returns the host's name before ssh_config, which older versions do not print.
func (c *config) alias() string { return cmp.Or(c.get("host"), c.args[len(c.args)-1]) }

// path expands a file name as ssh does.
func (c *config) path(s string) string {
	if first, rest, _ := strings.Cut(s, "/"); first == "~" {
		s = "%d/" + rest
	} else if name, ok := strings.CutPrefix(first, "~"); ok {
		if u, err := user.Lookup(name); err == nil {
			s = u.HomeDir + "/" + rest
		}
	}
	return variable.ReplaceAllStringFunc(c.expand(s), os.ExpandEnv)
}

// files splits a list of paths. "ssh -G" prints it unquoted, so a word that
// does not start like a path is taken to continue the one before.
func (c *config) files(name string) []string {
	var paths []string
	for word := range strings.FieldsSeq(c.get(name)) {
		if len(paths) > 0 && !strings.ContainsAny(word[:1], "/~.%$") {
			paths[len(paths)-1] += " " + word
		} else {
			paths = append(paths, c.path(word))
		}
	}
	return paths
}

// agentSocket returns the path of the agent's socket, or nothing.
func (c *config) agentSocket(o Options) string {
	switch value := c.get("identityagent"); {
	case len(c.all("identityagent")) == 0, value == "SSH_AUTH_SOCK":
		return o.agentVariable()
	case strings.HasPrefix(value, "$"):
		return os.ExpandEnv(value)
	default:
		return c.path(value)
	}
}

// environment returns the variables that ssh would send, as NAME=value.
func (c *config) environment() []string {
	var sent []string
	patterns := c.all("sendenv")
	for _, entry := range os.Environ() {
		name, _, _ := strings.Cut(entry, "=")
		if slices.ContainsFunc(patterns, func(pattern string) bool { matched, _ := path.Match(pattern, name); return matched }) {
			sent = append(sent, entry)
		}
	}
	return append(sent, c.all("setenv")...)
}
