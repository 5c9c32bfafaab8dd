// Package builtin lists the backends that are part of the eetune binary.
package builtin

import (
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/loginconf"
	"github.com/eetune/eetune/plugins/modulerlimit"
	"github.com/eetune/eetune/plugins/nofile"
	"github.com/eetune/eetune/plugins/pamlimits"
	"github.com/eetune/eetune/plugins/wrapper"
)

// Backends is the list. A new cause or cure is one package and one line here.
var Backends = []plugins.Backend{
	nofile.Backend,
	loginconf.Backend,
	pamlimits.Backend,
	modulerlimit.Backend,
	wrapper.Backend,
}
