// Package builtin lists the backends that are part of the eetune binary.
// It is exported only for that binary, and is no part of the API for plugins.
package builtin

import (
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/internal/host/connection"
	"github.com/eetune/eetune/plugins/internal/host/gathersubset"
	"github.com/eetune/eetune/plugins/internal/host/hostsfile"
	"github.com/eetune/eetune/plugins/internal/host/loginconf"
	"github.com/eetune/eetune/plugins/internal/host/modulerlimit"
	"github.com/eetune/eetune/plugins/internal/host/nofile"
	"github.com/eetune/eetune/plugins/internal/host/pamlimits"
	"github.com/eetune/eetune/plugins/internal/host/slowstep"
	"github.com/eetune/eetune/plugins/internal/host/wrapper"
	"github.com/eetune/eetune/plugins/internal/playbook/controller"
	"github.com/eetune/eetune/plugins/internal/playbook/gathering"
	"github.com/eetune/eetune/plugins/internal/playbook/overhead"
	"github.com/eetune/eetune/plugins/internal/playbook/queueing"
	"github.com/eetune/eetune/plugins/internal/playbook/repetition"
	"github.com/eetune/eetune/plugins/internal/playbook/startup"
	"github.com/eetune/eetune/plugins/internal/playbook/waiting"
)

// Backends is the list. A new cause or cure is one package and one line here.
var Backends = []plugins.Backend{
	nofile.Backend,
	slowstep.Backend,
	loginconf.Backend,
	pamlimits.Backend,
	modulerlimit.Backend,
	wrapper.Backend,
	hostsfile.Backend,
	gathersubset.Backend,
	connection.Backend,

	overhead.Backend,
	queueing.Backend,
	gathering.Backend,
	repetition.Backend,
	controller.Backend,
	startup.Backend,
	waiting.Backend,

	overhead.Pipelining,
	overhead.Sharing,
	overhead.FastConnection,
	queueing.MoreForks,
	gathering.Smart,
	gathering.FewerFacts,
	gathering.NoInjection,
	startup.InventoryCache,
}
