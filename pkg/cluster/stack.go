// Package cluster connects an application to a stack, deployed or emulated. It
// is the part of Spark's AppClient and Master that does I/O: it holds the
// lease, applies the schedule, starts executors and cleans up.
package cluster

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/queue"
	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
	"github.com/mayfly/mayfly/pkg/worker"
)

// answerTimeout is how long a stack may take to answer before the next is tried.
const answerTimeout = 10 * time.Second

// Stack is a stack's services, through their contracts.
type Stack struct {
	stack.Description
	Master   string // the master that names this stack alone
	Registry *registry.Registry
	Store    store.Store // the whole bucket
	Buckets  store.Buckets
	Queues   queue.Service
	Invoker  worker.Invoker
	Meter    *cost.Meter // counts this process's requests
	// Env makes the SDK in another process reach the same services.
	Env []string
}

// NewStack returns the services that a description names. The sweeper and the
// worker function know only its Resources, and need no more.
func NewStack(c *aws.Clients, d stack.Description) *Stack {
	return &Stack{
		Description: d,
		Registry:    registry.New(c.Table(d.Table)),
		Store:       c.Bucket(d.Bucket),
		Buckets:     c.OpenBucket,
		Queues:      c.Queues(),
		Invoker:     c.Invoker(),
		Meter:       &c.Meter,
		Env:         []string{"AWS_REGION=" + c.Region()},
	}
}

// Connect returns the first of a master's stacks that answers.
func Connect(ctx context.Context, master string) (*Stack, error) {
	return first(ctx, master, func(s *Stack) (*Stack, error) { return s, nil })
}

// first calls use with each of a master's stacks, until it succeeds.
func first[T any](ctx context.Context, master string, use func(*Stack) (T, error)) (result T, err error) {
	addresses, err := parseMaster(master)
	if err != nil {
		return result, err
	}
	var errs []error
	for _, a := range addresses {
		s, err := a.connect(ctx)
		if err == nil {
			if result, err = use(s); err == nil {
				return result, nil
			}
		}
		if errs = append(errs, fmt.Errorf("%s: %w", a, err)); ctx.Err() != nil {
			break
		}
	}
	return result, errors.Join(errs...)
}

// address names one stack. The zero address is the emulated one.
type address struct{ name, region string }

// A CloudFormation stack's name, and perhaps a region.
var addressPattern = regexp.MustCompile(`^([A-Za-z][-A-Za-z0-9]*)(?:@([a-z][-a-z0-9]*))?$`)

func parseMaster(master string) ([]address, error) {
	if master == Emulated {
		return []address{{}}, nil
	}
	list, ok := strings.CutPrefix(master, "aws://")
	if !ok {
		return nil, fmt.Errorf("the master %q is not a stack: use emulated or aws://STACK", master)
	}
	var addresses []address
	for text := range strings.SplitSeq(list, ",") {
		m := addressPattern.FindStringSubmatch(text)
		if m == nil {
			return nil, fmt.Errorf("the master %q: %q is not STACK or STACK@REGION", master, text)
		}
		addresses = append(addresses, address{m[1], m[2]})
	}
	return addresses, nil
}

func (a address) String() string {
	switch {
	case a.name == "":
		return Emulated
	case a.region == "":
		return "aws://" + a.name
	default:
		return "aws://" + a.name + "@" + a.region
	}
}

func (a address) connect(ctx context.Context) (*Stack, error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var clients *aws.Clients
	var env []string
	name := a.name
	if name == "" {
		endpoint, ok := LocalEndpoint(ctx)
		if !ok {
			return nil, ErrNoLocalStack
		}
		name, clients, env = LocalName, aws.Emulated(endpoint), LocalEnv(endpoint)
	} else if c, err := aws.LoadIn(ctx, a.region); err == nil {
		clients = c
	} else {
		return nil, err
	}
	d, err := clients.Describe(ctx, name)
	if err != nil {
		return nil, err
	}
	s := NewStack(clients, *d)
	s.Master, s.Env = a.String(), append(s.Env, env...)
	return s, nil
}
