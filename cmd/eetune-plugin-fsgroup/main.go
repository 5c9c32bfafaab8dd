// Command eetune-plugin-fsgroup is the eetune plugin for Kubernetes workloads
// that restart slowly because kubelet walks their volumes for fsGroup.
package main

import (
	"github.com/eetune/eetune/cmd/eetune-plugin-fsgroup/internal/fsgroup"
	"github.com/eetune/eetune/plugins/serve"
)

func main() { serve.Main(new(fsgroup.Backend)) }
