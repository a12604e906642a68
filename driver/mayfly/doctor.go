package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/mayfly/mayfly/driver/program"
	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/build"
	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/stack"
	"github.com/mayfly/mayfly/pkg/store"
)

const (
	checkTimeout = 30 * time.Second
	attachPolicy = "attach the policy in the stack's output MayflyDriverPolicy to your user or role"
)

func doctorCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "doctor",
		Short: "Check that jobs can run on a stack, and say how to fix what fails",
		Long: `Doctor checks the region, the credentials, the stack and its version, Lambda's
quota and access to buckets. Then it builds and runs a tiny job, for which it
needs Go and a module that requires Mayfly: run it in your job's folder.`,
		Example: "  mayfly doctor --master aws://Mayfly --read s3://logs/2027/ --write s3://lake/results/",
		Args:    cobra.NoArgs,
	}
	master := masterFlag(cmd, "aws://Mayfly")
	reads := cmd.Flags().StringArray("read", nil, "check that jobs can read under an s3:// `URL`")
	writes := cmd.Flags().StringArray("write", nil, "check that jobs can write under an s3:// `URL`, with an empty object that is then deleted")
	noJob := cmd.Flags().Bool("no-job", false, "run no job, so that Go is not needed")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		d := doctor{ctx: cmd.Context(), out: cmd.OutOrStdout(), job: !*noJob}
		for i, url := range slices.Concat(*reads, *writes) {
			rest, ok := strings.CutPrefix(url, "s3://")
			bucket, prefix, _ := strings.Cut(rest, "/")
			if !ok || bucket == "" {
				return fmt.Errorf("%q is not s3://BUCKET or s3://BUCKET/PREFIX", url)
			}
			d.places = append(d.places, newPlace(bucket, prefix, i >= len(*reads)))
		}
		switch stacks, ok := strings.CutPrefix(*master, "aws://"); {
		case *master == cluster.Emulated:
			d.examine(*master, nil)
		case ok:
			for name := range strings.SplitSeq(stacks, ",") {
				d.examineAWS(name)
			}
		default:
			return fmt.Errorf("the master %q is not a stack: use emulated or aws://STACK", *master)
		}
		if d.failed {
			return exitError(1)
		}
		return nil
	}
	return cmd
}

// A doctor prints a line for each check, and skips those that a failure makes
// pointless.
type doctor struct {
	ctx    context.Context
	out    io.Writer
	places []place
	job    bool
	failed bool
}

// check prints what f finds, or else its error and the fix.
func (d *doctor) check(name, fix string, f func(ctx context.Context) (string, error)) bool {
	ctx, cancel := context.WithTimeout(d.ctx, checkTimeout)
	defer cancel()
	found, err := f(ctx)
	if err == nil {
		fmt.Fprintf(d.out, "ok    %-12s %s\n", name, found)
		return true
	}
	d.failed = true
	fmt.Fprintf(d.out, "FAIL  %-12s %v\n      %-12s %s\n", name, err, "fix:", fix)
	return false
}

func (d *doctor) examineAWS(name string) {
	var clients *aws.Clients
	_, region, _ := strings.Cut(name, "@")
	if d.check("region", "set AWS_REGION, or AWS_PROFILE to a profile in ~/.aws/config", func(ctx context.Context) (_ string, err error) {
		if clients, err = aws.LoadIn(ctx, region); err != nil {
			return "", err
		}
		return clients.Region(), nil
	}) && d.check("credentials", "run `aws sso login` or `aws configure`, or set AWS_PROFILE; check the network and the clock", clients.Identity) {
		d.examine("aws://"+name, clients)
	}
}

// examine checks one stack. An emulated one has no account, and so no quota.
func (d *doctor) examine(master string, account *aws.Clients) {
	fix := "run `mayfly local up`"
	if account != nil {
		fix = "check the name and the region, or run `cdk deploy`; if denied, " + attachPolicy
	}
	var s *cluster.Stack
	if !d.check("stack", fix, func(ctx context.Context) (_ string, err error) {
		if s, err = cluster.Connect(ctx, master); err != nil {
			return "", err
		}
		return fmt.Sprintf("%s, version %d, %s, %d cores", master, s.Version, s.Platform, s.Cores), nil
	}) {
		return
	}
	sound := true
	if account != nil {
		fix = attachPolicy
		sound = d.check("quota", fix+`; raise Lambda's "Concurrent executions" in Service Quotas`, func(ctx context.Context) (string, error) {
			return quota(ctx, account, s)
		})
	}
	sound = d.check("registry", fix, func(ctx context.Context) (string, error) {
		_, _, err := s.Registry.Apps(ctx)
		return s.Table, err
	}) && sound
	sound = d.check("bucket", fix, func(ctx context.Context) (string, error) {
		return s.Bucket, newPlace(s.Bucket, stack.AppsPrefix, true).try(ctx, s.Store)
	}) && sound
	for _, p := range d.places {
		grant := fmt.Sprintf("check the name, or add %s to %sBuckets and run `cdk deploy`; a bucket of another account must allow it in its own policy too",
			strings.TrimSuffix(p.bucket+"/"+p.prefix, "/"), p.verb())
		if account == nil {
			grant = "start the stack with `mayfly local up --bucket " + p.bucket + "`"
		}
		sound = d.check(p.verb(), grant, func(ctx context.Context) (string, error) {
			bucket, err := s.Buckets(ctx, p.bucket)
			if err != nil {
				return "", err
			}
			return "s3://" + p.bucket + "/" + p.prefix, p.try(ctx, bucket)
		}) && sound
	}
	if sound && d.job {
		d.check("job", "see the message above, and `mayfly logs`. The job is built in the module of this folder, which must require Mayfly",
			func(context.Context) (string, error) { return d.runJob(s) })
	}
}

func quota(ctx context.Context, account *aws.Clients, s *cluster.Stack) (string, error) {
	n, err := account.Concurrency(ctx)
	if err == nil && n < 1 {
		err = errors.New("other functions have reserved all of the account's concurrency")
	}
	found := fmt.Sprintf("%d invocations at once", n)
	if cores := n * s.Functions[0].Cores; cores < s.Cores {
		found += fmt.Sprintf(`: jobs run, but on %d of the stack's %d cores; raise Lambda's "Concurrent executions" in Service Quotas`, cores, s.Cores)
	}
	return found, err
}

// runJob has no timeout, since a first build is slow. A job that gets no
// executors ends by itself.
func (d *doctor) runJob(s *cluster.Stack) (string, error) {
	var trials []string
	for _, p := range d.places {
		trials = append(trials, p.verb()+":s3://"+p.bucket+"/"+p.key)
	}
	err := runProbe(d.ctx, s, trials)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(d.ctx), checkTimeout)
	defer cancel()
	for _, p := range d.places {
		if p.write {
			bucket, cleanErr := s.Buckets(ctx, p.bucket)
			if cleanErr == nil {
				cleanErr = bucket.Delete(ctx, p.key)
			}
			err = errors.Join(err, cleanErr)
		}
	}
	return "a shuffle ran on the stack's functions", err
}

func runProbe(ctx context.Context, s *cluster.Stack, trials []string) error {
	dir, err := os.MkdirTemp("", "mayfly-doctor-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	platforms, err := executorPlatforms(ctx, s.Master)
	if err != nil {
		return err
	}
	driver, err := program.Probe(ctx, dir, platforms)
	if err != nil {
		return err
	}
	return runDriver(ctx, driver, trials, append(os.Environ(),
		"MAYFLY_MASTER="+s.Master, "MAYFLY_NAME=doctor", "MAYFLY_PROGRESS=off", build.ExecutorsVariable+"="+dir))
}

// A place is a prefix in a bucket, with the key of an object that is not there.
type place struct {
	bucket, prefix, key string
	write               bool
}

func newPlace(bucket, prefix string, write bool) place {
	return place{bucket, prefix, prefix + "_mayfly-doctor-" + rand.Text(), write}
}

func (p place) verb() string {
	if p.write {
		return "write"
	}
	return "read"
}

// try makes the kinds of request that a driver makes there.
func (p place) try(ctx context.Context, s store.Store) error {
	for _, err := range s.List(ctx, p.key) {
		if err != nil {
			return err
		}
	}
	if _, err := s.Stat(ctx, p.key); err != nil && !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if !p.write {
		return nil
	}
	if _, err := s.Put(ctx, p.key, nil, store.Condition{}); err != nil {
		return err
	}
	// Deleted by key first, so that it goes even if uploads cannot be listed.
	return errors.Join(s.Delete(ctx, p.key), store.DeleteAll(ctx, s, p.key))
}
