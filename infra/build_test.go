//go:build unix

package infra_test

import (
	"debug/elf"
	"syscall"
	"testing"

	"github.com/aws/aws-cdk-go/awscdk/v2"

	"github.com/mayfly/mayfly/infra"
)

func TestLambdaCanRunWhatAStrictUmaskBuilt(t *testing.T) {
	defer syscall.Umask(syscall.Umask(0o077))
	emptyFunctions(t)
	stack := newStack(t)
	if _, err := infra.New(stack, "Cluster", infra.Props{}); err != nil {
		t.Fatal(err)
	}
	template{T: t, outdir: *awscdk.Stage_Of(stack).Outdir()}.builtFor(elf.EM_AARCH64)
}
