package relay

import "testing"

// stored is a request as 1.1's plugin spells it.
func stored(line string, sudoable bool) fields {
	return fields{"command": inShell(line), "marker": "", "sudoable": sudoable, "hang_up": false, "task": nil, "can_log_in": nil}
}

func (h *host) storedSudo(flags, password string) fields {
	const marker = "BECOME-SUCCESS-abc"
	line := "sudo -H -S -n -u app /bin/sh -c " + quote("echo "+marker+" ; COLOR='dark red' "+h.path("python"))
	become := fields{"method": "sudo", "exe": h.path("sudo"), "flags": flags, "user": "app", "password": password}
	return stored(line, true).with("marker", marker).with("become", become)
}

func TestAStoredPluginsTaskRunsInTheResident(t *testing.T) {
	p := newHost(t).connect()
	// It then sends its modules as files, unless the user has turned pipelining on.
	contains(t, "its question whether to pipeline", p.ask(fields{"op": "ready"}, nil).Plain, "ready")
	var residents []seen
	for _, name := range []string{"tmp/ansible-tmp-1.5-1", "tmp/ansible-tmp-1.5-2"} {
		folder, script := p.path(name), p.path(name+"/AnsiballZ_m.py")
		equal(t, "the answer", p.do(stored(mkdirLine(folder), false), nil).stdout, name[len("tmp/"):]+"="+folder+"\n")
		equal(t, "the folder is there early", p.has(name), len(residents) == 0)
		p.do(p.put(name+"/AnsiballZ_m.py", module("assert os.isatty(0)")), nil)
		p.do(stored("chmod u+x "+folder+"/ "+script, false), nil)
		residents = append(residents, p.see(stored(p.path("python")+" "+script, true).with("hang_up", true), nil))
		p.do(stored("rm -f -r "+folder+"/ > /dev/null 2>&1", false), nil)
		eventually(t, "the folder has gone", func() bool { return !p.has(name) })
	}
	equal(t, "the second task", residents[1], residents[0])
	equal(t, "Pythons", p.count("starts"), 1)
}

func TestTheRelayBuildsAStoredPluginsBecome(t *testing.T) {
	h := newHost(t)
	h.write("password", "right")
	first := h.runTask(h.storedSudo("-H -S -n", "right"), unchanged)
	equal(t, "the task", first, seen{first.Parent, "app", "dark red"})
	equal(t, "the next task", h.runTask(h.storedSudo("-H -S -n", "right"), unchanged), first)
	equal(t, "a wrong password", h.connect().ask(h.storedSudo("", "wrong"), module(unchanged)).Failed, "Incorrect sudo password")
	equal(t, "tries", h.count("tries"), 2)
}

func TestAStoredPluginsFallbacks(t *testing.T) {
	h := newHost(t)
	for reason, request := range map[string]fields{
		"hold shell syntax":        h.storedSudo("-H $FLAGS", ""),
		"its shell is not /bin/sh": stored("", true).with("command", "/bin/bash -c 'python && sleep 0'"),
		"it is raw":                stored("", true).with("command", "uptime"),
	} {
		contains(t, "the reason", h.connect().ask(request, module(unchanged)).Plain, reason)
	}
	equal(t, "becomes and runs", h.count("sudos")+h.count("runs"), 0)
}
