package ssh

import (
	"cmp"
	"context"
	"net"
	"path/filepath"
	"slices"

	gossh "golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
)

// Ansible puts a key that is given as text into its agent: the one that ssh_agent names, or with "auto" one that
// it starts. ssh logs in with that key alone, and ForwardAgent shows a task the whole agent. eetune gives both
// the same view without writing to any agent.

// keyring returns an agent that holds KeyText, if there is one, and nothing else.
func (o Options) keyring() (agent.ExtendedAgent, error) {
	keyring := agent.NewKeyring().(agent.ExtendedAgent)
	if len(o.KeyText) == 0 {
		return keyring, nil
	}
	key, err := o.parseKeyText()
	if err != nil {
		return nil, err
	}
	return keyring, keyring.Add(agent.AddedKey{PrivateKey: key})
}

// forwardsAnsiblesAgent reports whether a task is to find an agent that Ansible would have started, or added a key to.
func (c *config) forwardsAnsiblesAgent(o Options) bool {
	return c.get("forwardagent") == "yes" && c.agentSocket(o) == o.agentVariable() &&
		(len(o.KeyText) > 0 || o.Agent == privateAgent)
}

// forwardAgent offers the server what ForwardAgent would, and reports whether there is any such agent.
func (c *config) forwardAgent(ssh *gossh.Client, o Options) bool {
	socket := c.agentSocket(o)
	if c.forwardsAnsiblesAgent(o) {
		keyring, err := o.keyring()
		return err == nil && agent.ForwardToAgent(ssh, joinedAgent{keyring, socket}) == nil
	}
	if socket == "" || !c.on("forwardagent") {
		return false
	}
	if value := c.get("forwardagent"); value != "yes" {
		socket = c.path(value)
	}
	return agent.ForwardToRemote(ssh, socket) == nil
}

// A joinedAgent has its own keys, and those of the agent at socket, if there is one.
type joinedAgent struct {
	agent.ExtendedAgent
	socket string
}

func (a joinedAgent) List() ([]*agent.Key, error) {
	own, err := a.ExtendedAgent.List()
	conn, dialErr := net.DialTimeout("unix", a.socket, defaultTimeout)
	if err != nil || dialErr != nil {
		return own, err
	}
	defer conn.Close()
	others, err := agent.NewClient(conn).List()
	return append(others, slices.DeleteFunc(own, func(key *agent.Key) bool {
		return slices.ContainsFunc(others, func(other *agent.Key) bool { return sameKey(key, other) })
	})...), err
}

func (a joinedAgent) Sign(key gossh.PublicKey, data []byte) (*gossh.Signature, error) {
	return a.SignWithFlags(key, data, 0)
}

func (a joinedAgent) SignWithFlags(key gossh.PublicKey, data []byte, flags agent.SignatureFlags) (*gossh.Signature, error) {
	signature, err := a.ExtendedAgent.SignWithFlags(key, data, flags)
	if err == nil || a.socket == "" {
		return signature, err
	}
	conn, err := net.DialTimeout("unix", a.socket, defaultTimeout)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return agent.NewClient(conn).SignWithFlags(key, data, flags)
}

// agentSettings lead the system's ssh to its agents.
type agentSettings struct {
	options  []string
	variable string // SSH_AUTH_SOCK
}

// serveAgents serves, on sockets in dir, the agents that the system's ssh needs beside the user's own, until ctx ends.
func serveAgents(ctx context.Context, c *config, o Options, dir string) (agentSettings, error) {
	settings := agentSettings{variable: o.agentVariable()}
	if len(o.KeyText) == 0 && o.Agent != privateAgent {
		return settings, nil
	}
	keyring, err := o.keyring()
	if err != nil {
		return settings, err
	}
	own, joined := filepath.Join(dir, "agent"), filepath.Join(dir, "forwarded")
	if len(o.KeyText) > 0 {
		settings.options = []string{"-o", "IdentityAgent=" + quoteValue(own), "-o", "IdentitiesOnly=no"}
	}
	if o.Agent == privateAgent {
		settings.variable = own // a jump host inherits the variable, but not the option
	} else if c.forwardsAnsiblesAgent(o) {
		settings.options = append(settings.options, "-o", "ForwardAgent="+quoteValue(joined))
		err = serveAgent(ctx, joinedAgent{keyring, o.agentVariable()}, joined)
	}
	return settings, cmp.Or(err, serveAgent(ctx, keyring, own))
}

func serveAgent(ctx context.Context, a agent.Agent, socket string) error {
	listener, err := net.Listen("unix", socket)
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, func() { listener.Close() })
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_ = agent.ServeAgent(a, conn) // it ends with EOF
			}()
		}
	}()
	return nil
}
