package resident

import (
	"bytes"
	"errors"
	"regexp"
	"strconv"
)

// This file is the one place that knows the AnsiballZ wrapper: the script in which Ansible sends a
// module's zip and its arguments. It has one form up to core 2.18, and another from 2.19.

// A Module is what a wrapper holds.
type Module struct {
	Name    string // as Python imports it
	Payload *Payload
	// Nofile is python_module_rlimit_nofile.
	Nofile int

	profile   string // of the arguments' encoding; only the newer form has one
	arguments []byte
}

var errUnknownWrapper = errors.New("the module's wrapper is of a form that eetune does not know")

// IsWrapper reports whether a script is an AnsiballZ wrapper, of whatever form.
func IsWrapper(script []byte) bool {
	return bytes.Contains(script[:min(len(script), 2<<10)], []byte("\n_ANSIBALLZ_WRAPPER = True"))
}

// Parse takes a wrapper apart. An error says why only the wrapper itself can run the module.
func (p *Payloads) Parse(script []byte) (*Module, error) {
	if !IsWrapper(script) {
		return nil, errUnknownWrapper
	}
	parse := parseOlder
	if _, call, found := bytes.Cut(script, []byte("\nif __name__ == \"__main__\":\n    _ansiballz_main(")); found {
		script, parse = call, parseNewer
	}
	m, zip := parse(script)
	if m.Name == "" || m.arguments == nil || zip == nil || m.Nofile < 0 {
		return nil, errUnknownWrapper
	}
	var err error
	if m.Payload, err = p.get(zip); err != nil {
		return nil, err
	}
	return &m, nil
}

var (
	olderName   = regexp.MustCompile(`\n +runpy\.run_module\(mod_name=['"]([\w.-]+)['"], init_globals=dict\(`)
	olderNofile = regexp.MustCompile(`\n +requested_soft = min\(existing_hard, (-?\d+)\)\n`)
)

func parseOlder(script []byte) (m Module, zip []byte) {
	before, rest, _ := bytes.Cut(script, []byte("\n    ZIPDATA = "))
	zipLine, rest, _ := bytes.Cut(rest, []byte("\n"))
	code, rest, _ := bytes.Cut(rest, []byte("\n    ANSIBALLZ_PARAMS = "))
	argumentLine, _, _ := bytes.Cut(rest, []byte("\n"))
	if name := olderName.FindSubmatch(code); name != nil && !bytes.Contains(code, []byte("coverage")) {
		m.Name = string(name[1])
	}
	if limit := olderNofile.FindSubmatch(before); limit != nil {
		m.Nofile = number(limit[1])
	}
	m.arguments = unquote(argumentLine)
	return m, bytes.Trim(zipLine, `"'`)
}

// parseNewer reads the arguments of the wrapper's one call, which stand each on a line.
func parseNewer(call []byte) (m Module, zip []byte) {
	for line := range bytes.Lines(call) {
		name, value, _ := bytes.Cut(bytes.TrimSpace(line), []byte("="))
		switch value = bytes.TrimSuffix(value, []byte(",")); string(name) {
		case "module_fqn":
			m.Name = string(unquote(value))
		case "profile":
			m.profile = string(unquote(value))
		case "params":
			m.arguments = unquote(value)
		case "rlimit_nofile":
			m.Nofile = number(value)
		case "zip_data":
			zip = bytes.Trim(value, `'`)
		case "extensions": // a debugger, or coverage
			if string(value) != "{}" {
				return Module{}, nil
			}
		case "ansible_module", "date_time", ")", "":
		default:
			return Module{}, nil
		}
	}
	if m.profile == "" {
		return Module{}, nil
	}
	return m, zip
}

// number returns -1 for what is none.
func number(text []byte) int {
	n, err := strconv.Atoi(string(text))
	if err != nil {
		return -1
	}
	return n
}

// unquote reads Python's repr of a string of JSON, which has few of the escapes that there are. It returns nil for anything else.
func unquote(literal []byte) []byte {
	if len(literal) < 2 || literal[0] != literal[len(literal)-1] || literal[0] != '\'' && literal[0] != '"' {
		return nil
	}
	text := make([]byte, 0, len(literal))
	for rest := literal[1 : len(literal)-1]; ; {
		plain, escaped, found := bytes.Cut(rest, []byte(`\`))
		switch text = append(text, plain...); {
		case bytes.IndexByte(plain, literal[0]) >= 0:
			return nil
		case !found:
			return text
		case bytes.HasPrefix(escaped, []byte(`\`)), bytes.HasPrefix(escaped, []byte(`'`)):
			text, rest = append(text, escaped[0]), escaped[1:]
		case bytes.HasPrefix(escaped, []byte("x7f")):
			text, rest = append(text, 0x7f), escaped[3:]
		default:
			return nil
		}
	}
}
