package aws

import (
	"testing"

	"github.com/mayfly/mayfly/internal/awstest"
)

func TestMain(m *testing.M) { awstest.Main(m) }
