package logins

import (
	"regexp"
	"strings"
	"testing"
	"time"
)

// An sshdLog is what a server logged, by account.
type sshdLog struct {
	// accepted has each method that succeeded, with its key. Ansible may log in several times, so these are not counted.
	accepted map[string]map[string]bool
	// failed counts each refused method, with its key, and the logins that were given up.
	failed map[string]map[string]int
	// anonymous counts the connections that ended before they named an account.
	anonymous int
}

var (
	attemptLine   = regexp.MustCompile(`^(Accepted|Partial|Failed) (\S+) for (\S+) from \S+ port \d+ ssh2(.*)`)
	givenUpLine   = regexp.MustCompile(`^(?:Connection (?:closed|reset) by|Disconnected from|Disconnecting) authenticating user (\S+) `)
	anonymousLine = regexp.MustCompile(`^(Connection (closed|reset) by|Disconnected from|Unable to negotiate with) [\d.]+ port `)
)

func readLog(text string) sshdLog {
	log := sshdLog{accepted: map[string]map[string]bool{}, failed: map[string]map[string]int{}}
	for line := range strings.Lines(text) {
		line = strings.TrimSpace(line)
		switch attempt, givenUp := attemptLine.FindStringSubmatch(line), givenUpLine.FindStringSubmatch(line); {
		case attempt != nil && attempt[1] != "Failed":
			of(log.accepted, attempt[3])[attempt[2]+attempt[4]] = true
		case attempt != nil:
			of(log.failed, attempt[3])[attempt[2]+attempt[4]]++
		case givenUp != nil:
			of(log.failed, givenUp[1])["given up"]++
		case anonymousLine.MatchString(line) && strings.HasSuffix(line, "[preauth]"):
			log.anonymous++
		}
	}
	return log
}

func of[V any](byAccount map[string]map[string]V, account string) map[string]V {
	if byAccount[account] == nil {
		byAccount[account] = map[string]V{}
	}
	return byAccount[account]
}

// settledLog returns the server's log once no login is under way, since sshd logs the end of one after its client has gone.
func (s *site) settledLog(t *testing.T) string {
	for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
		if strings.Contains(s.server.MustSh(t, `tr '\0' ' ' <"/proc/$(pgrep -o -x sshd)/cmdline"`), "[listener] 0 of") {
			return s.server.Log()
		}
	}
	t.Fatal("a login never ended")
	return ""
}
