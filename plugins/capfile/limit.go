package capfile

import (
	"math"
	"strconv"
	"strings"
)

// Infinity is the value of a Limit that sets no bound.
const Infinity = math.MaxInt64

// A Limit is what a class asks of setrlimit. Where it is not Set, the caller's limit stays.
type Limit struct {
	Set   bool
	Value int64
}

func (l Limit) String() string {
	switch {
	case !l.Set:
		return "inherited"
	case l.Value == Infinity:
		return "infinity"
	}
	return strconv.FormatInt(l.Value, 10)
}

// MarshalJSON gives a number, "infinity" or null.
func (l Limit) MarshalJSON() ([]byte, error) {
	switch {
	case !l.Set:
		return []byte("null"), nil
	case l.Value == Infinity:
		return []byte(`"infinity"`), nil
	}
	return []byte(l.String()), nil
}

// or returns the limit as the kernel reads it, or inherited if it is not set.
func (l Limit) or(inherited int64) int64 {
	switch {
	case !l.Set:
		return inherited
	case l.Value < 0:
		return Infinity
	}
	return l.Value
}

// number reads a count from an expanded record, as login_getcapnum does. The
// form name#N counts only if no name=N exists, however far up.
func number(full, name string) (limit Limit, bad bool) {
	if value, ok := capability(full, name, '='); ok {
		n, _, ok := parseCount(unescape(value))
		return Limit{Set: ok, Value: n}, !ok
	}
	if value, ok := capability(full, name, '#'); ok {
		n, _ := parseHashed(value)
		return Limit{Set: true, Value: n}, false
	}
	return Limit{}, false
}

// parseCount reads the N of name=N: a word for infinity, or what strtoq takes from its start.
func parseCount(s string) (n int64, rest string, ok bool) {
	switch strings.Map(lowerASCII, s) {
	case "infinity", "inf", "unlimited", "unlimit", "-1":
		return Infinity, "", true
	}
	s = strings.TrimLeft(s, spaces)
	sign := ""
	if strings.HasPrefix(s, "-") || strings.HasPrefix(s, "+") {
		sign, s = s[:1], s[1:]
	}
	digits, base, rest := leadingDigits(s)
	n, err := strconv.ParseInt(sign+digits, base, 64)
	if err != nil {
		return 0, "", false
	}
	return n, rest, true
}

// parseHashed reads the N of name#N, which has no sign, is 0 without digits, and wraps round.
func parseHashed(s string) (n int64, rest string) {
	digits, base, rest := leadingDigits(s)
	for i := range len(digits) {
		n = n*int64(base) + int64(digitValue(digits[i]))
	}
	return n, rest
}

// leadingDigits splits off the decimal, octal or hexadecimal number that s starts with.
func leadingDigits(s string) (digits string, base int, rest string) {
	switch {
	case len(s) > 2 && s[0] == '0' && (s[1] == 'x' || s[1] == 'X') && digitValue(s[2]) < 16:
		s, base = s[2:], 16
	case strings.HasPrefix(s, "0"):
		base = 8
	default:
		base = 10
	}
	end := 0
	for end < len(s) && digitValue(s[end]) < base {
		end++
	}
	return s[:end], base, s[end:]
}

// digitValue is 16 for what is no digit in any base.
func digitValue(c byte) int {
	if i := strings.IndexRune("0123456789abcdef", lowerASCII(rune(c))); i >= 0 {
		return i
	}
	return 16
}

const spaces = " \t\n\v\f\r"

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

var namedEscapes = map[rune]byte{'b': '\b', 't': '\t', 'n': '\n', 'f': '\f', 'r': '\r', 'e': 0x1b, 'c': ':'}

// unescape decodes the value of a name=value field.
func unescape(s string) string {
	var out []byte
	for s != "" {
		c, used := s[0], 1
		if c == '^' || c == '\\' {
			if len(s) == 1 {
				break
			}
			c, used = decodeEscape(s)
		}
		out, s = append(out, c), s[used:]
	}
	return cString(string(out))
}

func decodeEscape(s string) (c byte, used int) {
	switch {
	case s[:2] == "^?":
		return 0x7f, 2
	case s[0] == '^':
		return s[1] & 0x1f, 2
	case digitValue(s[1]) < 8:
		for used = 1; used < min(len(s), 4) && digitValue(s[used]) < 8; used++ {
			c = c<<3 | (s[used] - '0')
		}
		return c, used
	}
	if named, ok := namedEscapes[lowerASCII(rune(s[1]))]; ok {
		return named, 2
	}
	return s[1], 2
}
