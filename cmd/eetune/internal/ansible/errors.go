package ansible

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	vaultTrouble = regexp.MustCompile(`(?i)vault secret|decrypt|vault password`)
	// Newer releases quote the file around an error, and its lines may hold passwords.
	quotedSource = regexp.MustCompile(`(?m)^\s*\d+ .*\n|^\s*\^.*\n|(?s:The offending line appears to be:.*?\^ here\n)`)
	// quotedLine matches an inventory line that a message repeats, up to the next message.
	quotedLine   = regexp.MustCompile(`(host definition) '.*'|(got): .*|(?i:(\w_pass(?:word)?))\b.*`)
	nextMessage  = regexp.MustCompile(`\[WARNING\]:|\[ERROR\]:|ERROR!`)
	deprecation  = regexp.MustCompile(`(?s)\[DEPRECATION WARNING\]:.*?(\[WARNING\]:|\[ERROR\]:|ERROR!|$)`)
	parseTrouble = regexp.MustCompile(`(?i)(failed|unable) to parse`)
)

// ErrVault is wrapped by an error that a vault password would cure.
var ErrVault = errors.New("give the vault password with --ask-vault-pass, --vault-password-file or --vault-id")

// Explain passes on Ansible's own message, less what it quotes, with the next step where eetune knows it.
func Explain(output string) error {
	output = deprecation.ReplaceAllString(output, "$1")
	var messages []string
	for _, message := range nextMessage.Split(quotedSource.ReplaceAllString(output+"\n", ""), -1) {
		if message = strings.Join(strings.Fields(message), " "); message != "" {
			messages = append(messages, quotedLine.ReplaceAllString(message, "$1$2$3 [...]"))
		}
	}
	text := fmt.Sprintf("Ansible says: %.2000s", strings.Join(messages, "; "))
	if vaultTrouble.MatchString(output) {
		return fmt.Errorf("%s; %w", text, ErrVault)
	}
	if parseTrouble.MatchString(text) {
		text += "; correct the inventory, name another with -i, or hide a file that is no inventory with " +
			"inventory_ignore_patterns"
	}
	return errors.New(text)
}
