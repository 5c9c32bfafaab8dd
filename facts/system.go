package facts

// A System is what differs between the operating systems of targets. What must be asked on a target is in gather.sh.
type System struct {
	// JournalDir is where eetune keeps its undo records.
	JournalDir string
	// LoginClasses says that limits come from login.conf, by FreeBSD's rules.
	LoginClasses bool
	Jails        bool
	// WholeLoopback says that every address of 127/8 answers, and not only 127.0.0.1.
	WholeLoopback bool
}

// systems is keyed by uname -s, with "" for all others.
var systems = map[string]System{
	"Linux":   {JournalDir: "/var/lib/eetune", WholeLoopback: true},
	"FreeBSD": {JournalDir: "/var/db/eetune", LoginClasses: true, Jails: true},
	"":        {JournalDir: "/var/db/eetune"},
}

// System describes the target's operating system.
func (f Facts) System() System {
	if system, known := systems[f.OS]; known {
		return system
	}
	return systems[""]
}
