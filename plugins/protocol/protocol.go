// Package protocol carries the backend contract over hashicorp/go-plugin and gRPC.
//
// v1.proto is the protocol. A backend's author needs only package serve; this one is exported only for eetune itself.
package protocol

//go:generate go run ../../testinfra/tools/protogen v1.proto internal/pb

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol/internal/pb"
	"github.com/eetune/eetune/remote"
)

// Name is the one plugin that each process dispenses, as a [*Client].
const Name = "backend"

// Handshake keeps eetune from talking to a program that is not its plugin, or is of another version.
var Handshake = plugin.HandshakeConfig{ProtocolVersion: 1, MagicCookieKey: "EETUNE_PLUGIN", MagicCookieValue: "backend"}

// Plugins returns go-plugin's table for serving backend, or with nil for calling one.
func Plugins(backend plugins.Backend) plugin.PluginSet {
	return plugin.PluginSet{Name: &adapter{backend: backend}}
}

// maxMessage leaves room for a few files of the largest size, before and after.
const maxMessage = 64 << 20

// NewServer makes a gRPC server for either side.
func NewServer(options []grpc.ServerOption) *grpc.Server {
	return grpc.NewServer(append(options, grpc.MaxRecvMsgSize(maxMessage))...)
}

type adapter struct {
	plugin.NetRPCUnsupportedPlugin
	backend plugins.Backend
}

func (a *adapter) GRPCServer(broker *plugin.GRPCBroker, s *grpc.Server) error {
	pb.RegisterBackendServer(s, &server{backend: a.backend, broker: broker})
	return nil
}

func (a *adapter) GRPCClient(_ context.Context, broker *plugin.GRPCBroker, conn *grpc.ClientConn) (any, error) {
	return &Client{rpc: pb.NewBackendClient(conn), broker: broker}, nil
}

// request and reply are the Go forms of the messages of those names.
type request struct {
	Subject      plugins.Subject `json:"subject"`
	FactsJSON    []byte          `json:"facts_json"`
	TaskHandle   string          `json:"task_handle"`
	AdminHandle  string          `json:"admin_handle"`
	Finding      plugins.Finding `json:"finding"`
	Change       plugins.Change  `json:"change"`
	Query        plugins.Query   `json:"query"`
	State        plugins.State   `json:"state"`
	PlaybookJSON []byte          `json:"playbook_json"`
	ProjectJSON  []byte          `json:"project_json"`
}

type reply struct {
	Declined           string                    `json:"declined"`
	Findings           []plugins.Finding         `json:"findings"`
	Candidates         []plugins.Candidate       `json:"candidates"`
	Change             plugins.Change            `json:"change"`
	Objects            []plugins.Object          `json:"objects"`
	Time               setup.Millis              `json:"time_ms"`
	State              plugins.State             `json:"state"`
	PlaybookFindings   []plugins.PlaybookFinding `json:"playbook_findings"`
	PlaybookChangeJSON []byte                    `json:"playbook_change_json"`
}

// A Description says what a backend is and which interfaces it implements.
type Description struct {
	Info               plugins.Info `json:"info"`
	Diagnoses          bool         `json:"diagnoses"`
	Plans              bool         `json:"plans"`
	Undoes             bool         `json:"undoes"`
	Provides           bool         `json:"provides"`
	DiagnosesPlaybooks bool         `json:"diagnoses_playbooks"`
	PlansPlaybooks     bool         `json:"plans_playbooks"`
}

// Describe describes a backend in this process.
func Describe(backend plugins.Backend) Description {
	d := Description{Info: backend.Info()}
	_, d.Diagnoses = backend.(plugins.Diagnoser)
	_, d.Plans = backend.(plugins.Planner)
	_, d.Undoes = backend.(plugins.Undoer)
	_, d.Provides = backend.(plugins.Provider)
	_, d.DiagnosesPlaybooks = backend.(plugins.PlaybookDiagnoser)
	_, d.PlansPlaybooks = backend.(plugins.PlaybookPlanner)
	return d
}

// convert copies between a Go type and its message. Their fields have the same
// JSON names, which a test checks. It also mends invalid UTF-8, which gRPC refuses.
func convert[To any](from any) (*To, error) {
	to := new(To)
	data, err := json.Marshal(from)
	if err == nil {
		err = json.Unmarshal(data, to)
	}
	if err != nil {
		return nil, fmt.Errorf("converting a plugin message: %w", err)
	}
	return to, nil
}

// errorKinds lets errors.Is work across the wire.
var errorKinds = map[string]error{
	"unreachable": remote.ErrUnreachable, "lost": remote.ErrLost, "become": remote.ErrBecome,
	"timeout": remote.ErrTimeout, "output_limit": remote.ErrOutputLimit,
}

// kindedError has the far side's words and this side's identity.
type kindedError struct {
	text string
	kind error
}

func (e kindedError) Error() string { return e.text }
func (e kindedError) Unwrap() error { return e.kind }
