//go:build unix

package main

import (
	"encoding/json/v2"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/mayfly/mayfly/pkg/cluster"
	"github.com/mayfly/mayfly/pkg/registry"
)

func decodeOutput[T any](t *testing.T, u *user, args ...string) (value T) {
	t.Helper()
	check(t, json.Unmarshal([]byte(u.succeeds(t, append(args, "--json")...)), &value))
	return value
}

// testOperate runs a job on a standing worker of a stack that is up, and kills it.
func (u *user) testOperate(t *testing.T) {
	u.fails(t, "mayfly local up", "apps")
	u.fails(t, "negative", "local", "up", "--cores=-1")
	u.fails(t, "making the bucket", "local", "up", "--bucket=No_Name")
	up := u.start(t, "local", "up", "--cores=2")
	check(t, up.Wait())
	down := exec.Command(u.command, "local", "down") // It must run after the test's context has ended.
	down.Env = u.env
	t.Cleanup(func() { _ = down.Run() }) // in case the test fails early
	u.succeeds(t, "local", "up")
	u.fails(t, "already up", "local", "up", "--cores=3")
	u.fails(t, "no such application", "kill", "other")
	u.fails(t, "MiB for each", "worker", "--memory=1000")

	standing := u.start(t, "worker", "--cores=1", "--memory=1GiB")
	started := filepath.Join(t.TempDir(), "started")
	patient := *u
	patient.env = append(slices.Clip(u.env), "MAYFLY_STANDING_ONLY=true", "MAYFLY_NAME=a\x1b[2Jb")
	driver := patient.start(t, submit("emulated", "hangs", started, filepath.Join(t.TempDir(), "out"))...)
	for deadline := time.Now().Add(2 * time.Minute); !exists(started) && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	apps, workers := decodeOutput[[]cluster.AppStatus](t, u, "apps"), decodeOutput[[]registry.Worker](t, u, "workers")
	if len(apps) != 1 || apps[0].Cores != 1 || len(workers) != 2 || workers[0].App != apps[0].ID || workers[0].Host != workers[1].Host {
		t.Fatalf("got %+v and %+v\n%s%s", apps, workers, &driver.stderr, &standing.stderr)
	}
	if table := u.succeeds(t, "apps"); !strings.Contains(table, apps[0].ID+"  a [2Jb") {
		t.Errorf("got %q", table)
	}

	if app := decodeOutput[cluster.AppStatus](t, u, "kill", apps[0].ID); app.State != registry.Killed {
		t.Errorf("got %+v", app)
	}
	if err := driver.wait(t); err == nil || !strings.Contains(driver.stderr.String(), "mayfly kill") {
		t.Errorf("the driver gave %v\n%s", err, &driver.stderr)
	}
	check(t, standing.Process.Signal(os.Interrupt))
	check(t, standing.wait(t))
	if workers := decodeOutput[[]registry.Worker](t, u, "workers"); len(workers) > 0 {
		t.Errorf("left %+v", workers)
	}
	if report := u.succeeds(t, "doctor", "--master", "emulated"); !strings.Contains(report, "ok    job") {
		t.Errorf("the doctor said:\n%s", report)
	}

	u.succeeds(t, "local", "down")
	u.succeeds(t, "local", "down")
	if left, _ := os.ReadDir(up.temp); len(left) > 0 {
		t.Errorf("the stack left %v", left)
	}
}
