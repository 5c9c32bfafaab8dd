package ssh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"
)

// knownKeys are the plain keys that the known_hosts files have for one host.
type knownKeys struct {
	name string // as known_hosts spells it
	keys []gossh.PublicKey
}

// knownKeys returns a needsSystem error unless comparing plain keys is all that ssh would do.
// The answer lasts for the run, so that a host's logins are all made, and timed, by one client.
func (d *Dialer) knownKeys(ctx context.Context, c *config) (knownKeys, error) {
	known := knownKeys{name: c.knownHostsName()}
	// ssh passes over a file that is not there.
	named := slices.Concat(c.files("userknownhostsfile"), c.files("globalknownhostsfile"))
	files := slices.DeleteFunc(named, func(file string) bool {
		info, err := os.Stat(file)
		return err != nil || info.Size() == 0
	})
	if known.keys = d.findPlainKeys(ctx, known.name, files); len(known.keys) > 0 {
		return known, nil
	}
	for _, file := range files {
		lines, err := d.knownLines.get(ctx, known.name+" "+file, func() (string, error) { return d.findHost(known.name, file) })
		if err != nil {
			return known, err
		}
		for line := range strings.Lines(lines) {
			marker, _, key, _, _, err := gossh.ParseKnownHosts([]byte(line))
			if err != nil || marker != "" {
				return known, needsSystemf("%s has an authority, a revocation or an unusual key for the host", file)
			}
			known.keys = append(known.keys, key)
		}
	}
	if len(known.keys) == 0 && c.checksHostKey() {
		return known, needsSystemf("no known_hosts file has a key for %s", known.name)
	}
	return known, nil
}

// beyondLibrary matches a line with a marker or a negation, which x/crypto does not read as ssh does.
var beyondLibrary = regexp.MustCompile(`(?m)^\s*(@|[^#\s]*!)`)

// findPlainKeys spares most hosts a run of ssh-keygen, which costs as much as the rest of a login.
// It returns nothing unless the files are plain and undamaged.
func (d *Dialer) findPlainKeys(ctx context.Context, name string, files []string) (keys []gossh.PublicKey) {
	check, _ := d.knownFiles.get(ctx, strings.Join(files, "\x00"), func() (check gossh.HostKeyCallback, _ error) {
		needsSSH := func(file string) bool { text, _ := os.ReadFile(file); return beyondLibrary.Match(text) }
		if !slices.ContainsFunc(files, needsSSH) {
			check, _ = knownhosts.New(files...) // nil if a line is damaged
		}
		return check, nil
	})
	if check == nil {
		return nil
	}
	if !strings.HasPrefix(name, "[") {
		name = net.JoinHostPort(name, "22")
	}
	// The library lists a host's keys only in the error for a wrong one.
	if mismatch, ok := errors.AsType[*knownhosts.KeyError](check(name, &net.TCPAddr{}, &agent.Key{})); ok {
		for _, known := range mismatch.Want {
			keys = append(keys, known.Key)
		}
	}
	return keys
}

// findHost has OpenSSH pick a host's lines, since it knows its own patterns and hashes best.
func (d *Dialer) findHost(name, file string) (string, error) {
	out, _, err := d.query(d.lifetime(), "ssh-keygen", "-q", "-F", name, "-f", file)
	const notFound = 1
	if exit, ok := errors.AsType[*exec.ExitError](err); err != nil && (!ok || exit.ExitCode() != notFound) {
		return "", needsSystemf("ssh-keygen could not search %s: %v", file, err)
	}
	return out, nil
}

func (c *config) knownHostsName() string {
	switch alias := c.get("hostkeyalias"); {
	case alias != "":
		return alias
	case c.get("port") == "22":
		return c.get("hostname")
	}
	return fmt.Sprintf("[%s]:%s", c.get("hostname"), c.get("port"))
}

func (c *config) checksHostKey() bool { return c.on("stricthostkeychecking") }

func (k knownKeys) has(key gossh.PublicKey) bool {
	return slices.ContainsFunc(k.keys, func(known gossh.PublicKey) bool { return sameKey(known, key) })
}

// algorithms drops those for certificates, and puts first those for which a key
// is known. Otherwise a server with several keys might show one that is not on file.
func (k knownKeys) algorithms(allowed []string) []string {
	var first, rest []string
	for _, algorithm := range allowed {
		switch {
		case strings.Contains(algorithm, "-cert-"):
		case slices.ContainsFunc(k.keys, func(key gossh.PublicKey) bool { return key.Type() == keyType(algorithm) }):
			first = append(first, algorithm)
		default:
			rest = append(rest, algorithm)
		}
	}
	return append(first, rest...)
}
