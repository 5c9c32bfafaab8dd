package protocol

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/eetune/eetune/facts/setup"
	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol/internal/pb"
	"github.com/eetune/eetune/remote"
)

// ErrBroken means that the plugin's process died or stopped answering, as
// opposed to an error that the backend returned.
var ErrBroken = errors.New("the plugin broke")

// A Client is the controller's side. It implements every backend interface;
// Describe, which must be called first and once, says which ones answer.
type Client struct {
	rpc    pb.BackendClient
	broker *plugin.GRPCBroker
	lender lender
}

// Describe opens the way back to the controller, and asks what the backend is.
func (c *Client) Describe(ctx context.Context) (Description, error) {
	out, err := c.rpc.Describe(ctx, &pb.DescribeRequest{TargetsBroker: c.serveTargets()})
	if err != nil {
		return Description{}, reword(ctx, err)
	}
	d, err := convert[Description](out)
	if err != nil {
		return Description{}, err
	}
	return *d, nil
}

// serveTargets returns the broker id of the Targets service, but only once the service listens.
// go-plugin refuses a plugin that dials sooner, and gRPC then fails its calls for a second.
func (c *Client) serveTargets() uint32 {
	id := c.broker.NextId()
	waiting, stopWaiting := context.WithCancel(context.Background())
	go func() {
		defer stopWaiting() // if it could not listen
		c.broker.AcceptAndServe(id, func(options []grpc.ServerOption) *grpc.Server {
			stopWaiting()
			s := NewServer(options)
			pb.RegisterTargetsServer(s, &c.lender)
			return s
		})
	}()
	<-waiting.Done()
	return id
}

// Diagnose implements [plugins.Diagnoser].
func (c *Client) Diagnose(ctx context.Context, s plugins.Subject) ([]plugins.Finding, error) {
	r, err := c.call(ctx, c.rpc.Diagnose, request{Subject: s})
	return r.Findings, err
}

// Plan implements [plugins.Planner].
func (c *Client) Plan(ctx context.Context, s plugins.Subject, f plugins.Finding) ([]plugins.Candidate, error) {
	r, err := c.call(ctx, c.rpc.Plan, request{Subject: s, Finding: f})
	return r.Candidates, err
}

// Undo implements [plugins.Undoer].
func (c *Client) Undo(ctx context.Context, s plugins.Subject, applied plugins.Change) (plugins.Change, error) {
	r, err := c.call(ctx, c.rpc.Undo, request{Subject: s, Change: applied})
	return r.Change, err
}

// DiagnosePlaybook implements [plugins.PlaybookDiagnoser].
func (c *Client) DiagnosePlaybook(ctx context.Context, p plugins.Playbook) ([]plugins.PlaybookFinding, error) {
	data, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	r, err := c.call(ctx, c.rpc.DiagnosePlaybook, request{PlaybookJSON: data})
	return r.PlaybookFindings, err
}

// PlanPlaybook implements [plugins.PlaybookPlanner].
func (c *Client) PlanPlaybook(ctx context.Context, p plugins.Project) (change *plugins.PlaybookChange, err error) {
	data, err := json.Marshal(p)
	if err != nil {
		return nil, err
	}
	r, err := c.call(ctx, c.rpc.PlanPlaybook, request{ProjectJSON: data})
	if err == nil && len(r.PlaybookChangeJSON) > 0 {
		err = json.Unmarshal(r.PlaybookChangeJSON, &change)
	}
	return change, err
}

// Objects implements [plugins.Provider].
func (c *Client) Objects(ctx context.Context, q plugins.Query) ([]plugins.Object, error) {
	r, err := c.call(ctx, c.rpc.Objects, request{Query: q})
	return r.Objects, err
}

// Measure implements [plugins.Provider].
func (c *Client) Measure(ctx context.Context, s plugins.Subject) (setup.Millis, error) {
	r, err := c.call(ctx, c.rpc.Measure, request{Subject: s})
	return r.Time, err
}

// Load implements [plugins.Provider].
func (c *Client) Load(ctx context.Context, s plugins.Subject) (plugins.State, error) {
	r, err := c.call(ctx, c.rpc.Load, request{Subject: s})
	return r.State, err
}

// Store implements [plugins.Provider].
func (c *Client) Store(ctx context.Context, s plugins.Subject, next plugins.State) error {
	_, err := c.call(ctx, c.rpc.Store, request{Subject: s, State: next})
	return err
}

type method func(context.Context, *pb.Request, ...grpc.CallOption) (*pb.Reply, error)

func (c *Client) call(ctx context.Context, m method, q request) (reply, error) {
	q.TaskHandle, q.AdminHandle = c.lender.lend(q.Subject.Task), c.lender.lend(q.Subject.Admin)
	defer c.lender.lent.Delete(q.TaskHandle)
	defer c.lender.lent.Delete(q.AdminHandle)

	var err error
	if q.FactsJSON, err = json.Marshal(q.Subject.Facts); err != nil {
		return reply{}, err
	}
	in, err := convert[pb.Request](q)
	if err != nil {
		return reply{}, err
	}
	out, err := m(ctx, in, grpc.MaxCallRecvMsgSize(maxMessage))
	if err != nil {
		return reply{}, reword(ctx, err)
	}
	r, err := convert[reply](out)
	if err != nil {
		return reply{}, err
	}
	if r.Declined != "" {
		return reply{}, &plugins.Declined{Reason: r.Declined}
	}
	return *r, nil
}

func reword(ctx context.Context, err error) error {
	switch s := status.Convert(err); {
	case s.Code() == codes.Unknown:
		return errors.New(s.Message())
	case s.Code() == codes.Canceled && ctx.Err() != nil: // gRPC also says this of a connection that was closed
		return ctx.Err()
	case s.Code() == codes.DeadlineExceeded:
		return context.DeadlineExceeded
	default:
		return fmt.Errorf("%w: %s", ErrBroken, s.Message())
	}
}

// lender serves the targets of the calls in flight. Handles cannot be guessed,
// so a backend reaches only the target that it was asked about.
type lender struct {
	pb.UnimplementedTargetsServer
	lent sync.Map // handle to remote.Runner
}

func (l *lender) lend(r remote.Runner) (handle string) {
	if r != nil {
		handle = rand.Text()
		l.lent.Store(handle, r)
	}
	return handle
}

func (l *lender) Run(ctx context.Context, in *pb.RunRequest) (*pb.RunReply, error) {
	runner, ok := l.lent.Load(in.GetHandle())
	if !ok {
		return &pb.RunReply{Error: "the target was lent only until the call returned"}, nil
	}
	result, err := runner.(remote.Runner).Run(ctx, remote.Script{
		Text: string(in.GetScript()), Stdin: in.GetStdin(),
		Timeout:   time.Duration(in.GetTimeoutMs()) * time.Millisecond,
		MaxOutput: int(min(in.GetMaxOutput(), remote.DefaultMaxOutput)),
	})
	out := &pb.RunReply{Stdout: result.Stdout, Stderr: result.Stderr, Status: int32(result.Status)}
	if err != nil {
		out.Error = strings.ToValidUTF8(err.Error(), "\uFFFD")
		for name, kind := range errorKinds {
			if errors.Is(err, kind) {
				out.ErrorKind = name
			}
		}
	}
	return out, nil
}
