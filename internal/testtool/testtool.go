// Package testtool finds and runs the outside programs that some tests need.
package testtool

import (
	"bytes"
	"net"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Path returns the path of a program. If it is missing the test is skipped,
// except when CI is set: there nothing may be skipped, and the test fails.
func Path(t testing.TB, program string) string {
	t.Helper()
	path, err := exec.LookPath(program)
	if err != nil && os.Getenv("CI") != "" {
		t.Fatalf("%s is not on the PATH, and CI skips nothing", program)
	}
	if err != nil {
		t.Skipf("%s is not on the PATH", program)
	}
	return path
}

// FreeAddress returns a loopback address on which nothing listens.
func FreeAddress(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	return l.Addr().String()
}

// Serve starts a server, waits until it listens at address, and stops it when
// the test ends.
func Serve(t testing.TB, cmd *exec.Cmd, address string) {
	t.Helper()
	var output bytes.Buffer
	if cmd.Stderr == nil {
		cmd.Stdout, cmd.Stderr = &output, &output
	}
	cmd.WaitDelay = time.Second // its children may hold the output open
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	exited := make(chan struct{})
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // lets it stop its children
		select {
		case <-exited:
		case <-time.After(3 * time.Second):
			_ = cmd.Process.Kill()
			<-exited
		}
	})
	for deadline := time.After(2 * time.Minute); ; {
		if conn, err := net.Dial("tcp", address); err == nil {
			_ = conn.Close()
			return
		}
		select {
		case <-exited:
			t.Fatalf("%s exited:\n%s", cmd, &output)
		case <-deadline:
			t.Fatalf("%s does not listen at %s", cmd, address)
		case <-time.After(20 * time.Millisecond):
		}
	}
}
