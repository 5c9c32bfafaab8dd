package protocol

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/hashicorp/go-plugin"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/eetune/eetune/plugins"
	"github.com/eetune/eetune/plugins/protocol/internal/pb"
	"github.com/eetune/eetune/remote"
)

// server is the plugin's side.
type server struct {
	pb.UnimplementedBackendServer
	backend plugins.Backend
	broker  *plugin.GRPCBroker
	targets pb.TargetsClient // set by Describe, which comes first
}

func (s *server) Describe(_ context.Context, in *pb.DescribeRequest) (*pb.Description, error) {
	conn, err := s.broker.Dial(in.GetTargetsBroker())
	if err != nil {
		return nil, err
	}
	s.targets = pb.NewTargetsClient(conn)
	return convert[pb.Description](Describe(s.backend))
}

func (s *server) Diagnose(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Diagnoser, q *request, r *reply) (err error) {
		r.Findings, err = b.Diagnose(ctx, q.Subject)
		return err
	})
}

func (s *server) Plan(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Planner, q *request, r *reply) (err error) {
		r.Candidates, err = b.Plan(ctx, q.Subject, q.Finding)
		return err
	})
}

func (s *server) Undo(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Undoer, q *request, r *reply) (err error) {
		r.Change, err = b.Undo(ctx, q.Subject, q.Change)
		return err
	})
}

func (s *server) DiagnosePlaybook(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.PlaybookDiagnoser, q *request, r *reply) (err error) {
		var playbook plugins.Playbook
		if err := json.Unmarshal(q.PlaybookJSON, &playbook); err != nil {
			return fmt.Errorf("reading the recording: %w", err)
		}
		r.PlaybookFindings, err = b.DiagnosePlaybook(ctx, playbook)
		return err
	})
}

func (s *server) PlanPlaybook(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.PlaybookPlanner, q *request, r *reply) error {
		var project plugins.Project
		if err := json.Unmarshal(q.ProjectJSON, &project); err != nil {
			return fmt.Errorf("reading the recording: %w", err)
		}
		change, err := b.PlanPlaybook(ctx, project)
		if err == nil && change != nil {
			r.PlaybookChangeJSON, err = json.Marshal(change)
		}
		return err
	})
}

func (s *server) Objects(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Provider, q *request, r *reply) (err error) {
		r.Objects, err = b.Objects(ctx, q.Query)
		return err
	})
}

func (s *server) Measure(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Provider, q *request, r *reply) (err error) {
		r.Time, err = b.Measure(ctx, q.Subject)
		return err
	})
}

func (s *server) Load(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Provider, q *request, r *reply) (err error) {
		r.State, err = b.Load(ctx, q.Subject)
		return err
	})
}

func (s *server) Store(ctx context.Context, in *pb.Request) (*pb.Reply, error) {
	return answer(s, in, func(b plugins.Provider, q *request, _ *reply) error {
		return b.Store(ctx, q.Subject, q.State)
	})
}

// answer decodes a request, has the backend act in the given role, and encodes its reply.
func answer[Role any](s *server, in *pb.Request, act func(Role, *request, *reply) error) (*pb.Reply, error) {
	backend, ok := s.backend.(Role)
	if !ok {
		return nil, status.Error(codes.Unimplemented, "the backend lacks this method")
	}
	q, err := convert[request](in)
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(q.FactsJSON, &q.Subject.Facts); err != nil {
		return nil, fmt.Errorf("reading the facts: %w", err)
	}
	q.Subject.Task, q.Subject.Admin = s.borrow(q.TaskHandle), s.borrow(q.AdminHandle)

	var r reply
	err = act(backend, q, &r)
	if declined, ok := errors.AsType[*plugins.Declined](err); ok {
		r = reply{Declined: cmp.Or(declined.Reason, "it gave no reason")}
	} else if err != nil {
		return nil, status.Error(codes.Unknown, err.Error())
	}
	return convert[pb.Reply](r)
}

func (s *server) borrow(handle string) remote.Runner {
	if handle == "" {
		return nil
	}
	return borrowed{s.targets, handle}
}

// borrowed runs scripts on a target that the controller has lent.
type borrowed struct {
	targets pb.TargetsClient
	handle  string
}

func (b borrowed) Run(ctx context.Context, script remote.Script) (remote.Result, error) {
	out, err := b.targets.Run(ctx, &pb.RunRequest{
		Handle: b.handle, Script: []byte(script.Text), Stdin: script.Stdin,
		TimeoutMs: script.Timeout.Milliseconds(), MaxOutput: int64(script.MaxOutput),
	})
	if err == nil && out.GetError() != "" {
		err = kindedError{out.GetError(), errorKinds[out.GetErrorKind()]}
	}
	return remote.Result{Stdout: out.GetStdout(), Stderr: out.GetStderr(), Status: int(out.GetStatus())}, err
}
