package hostkeys

import "strings"

// Match reports whether s matches a pattern and none that starts with "!".
func Match(patterns []string, s string) bool {
	matched := false
	for _, pattern := range patterns {
		pattern, negated := strings.CutPrefix(pattern, "!")
		if match(pattern, s) {
			if negated {
				return false
			}
			matched = true
		}
	}
	return matched
}

// match knows only * and ?: brackets are plain text in OpenSSH's patterns.
func match(pattern, s string) bool {
	p, i, star, resume := 0, 0, -1, 0
	for i < len(s) {
		switch {
		case p < len(pattern) && pattern[p] == '*':
			star, resume = p, i
			p++
		case p < len(pattern) && (pattern[p] == '?' || pattern[p] == s[i]):
			p, i = p+1, i+1
		case star >= 0:
			resume++
			p, i = star+1, resume
		default:
			return false
		}
	}
	return strings.Trim(pattern[p:], "*") == ""
}
