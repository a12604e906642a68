package aws

import (
	"context"
	"encoding/json/v2"
	"fmt"
	"net/http"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"

	"github.com/mayfly/mayfly/pkg/registry"
	"github.com/mayfly/mayfly/pkg/worker"
)

// shortages are the refusals that pass with time, and their causes. A function
// that has been idle for weeks is inactive, and takes minutes to come back.
var shortages = map[string]string{
	"ResourceNotReadyException":            "the function is not active yet",
	"ResourceConflictException":            "the function is not active yet",
	"CodeArtifactUserPendingException":     "the function is not active yet",
	"ENINotReadyException":                 "the function is not active yet",
	"EC2ThrottledException":                "it cannot attach functions to the VPC any faster",
	"ENILimitReachedException":             "the VPC's quota of network interfaces is used up",
	"SubnetIPAddressLimitReachedException": "a subnet has no address left",
}

// setUpFailures have the status of a server's error, but say that nothing ran.
var setUpFailures = map[string]bool{
	"EC2AccessDeniedException": true, "EC2UnexpectedException": true, "InvalidSecurityGroupIDException": true, "InvalidSubnetIDException": true,
	"InvalidRuntimeException": true, "InvalidZipFileException": true,
	"KMSAccessDeniedException": true, "KMSDisabledException": true, "KMSInvalidStateException": true, "KMSNotFoundException": true,
}

type invoker struct{ client *lambda.Client }

// Invoker returns synchronous invocations of Lambda functions. The SDK does not
// retry them: a repeat could start an executor twice, and would hide throttles.
func (c *Clients) Invoker() worker.Invoker {
	return invoker{lambda.NewFromConfig(c.config, func(o *lambda.Options) {
		o.Retryer, o.HTTPClient = sdk.NopRetryer{}, c.patient
	})}
}

func (i invoker) Invoke(ctx context.Context, function string, r *worker.Request) (exit registry.Exit, err error) {
	payload, err := json.Marshal(r)
	if err != nil {
		return exit, fmt.Errorf("%w: %w", worker.ErrRefused, err)
	}
	out, err := i.client.Invoke(ctx, &lambda.InvokeInput{FunctionName: &function, Payload: payload})
	switch status, code := httpStatus(err), errorCode(err); {
	case status == http.StatusTooManyRequests:
		return exit, fmt.Errorf("%w: the account's concurrency is used up (see `mayfly doctor`)", worker.ErrThrottled)
	case shortages[code] != "":
		return exit, fmt.Errorf("%w: %s (%s)", worker.ErrThrottled, shortages[code], code)
	case status >= 400 && status < 500, setUpFailures[code]:
		return exit, fmt.Errorf("%w: %w", worker.ErrRefused, err)
	case err != nil:
		return exit, err
	case out.FunctionError != nil: // a crash or a timeout is still HTTP 200
		return functionError(out.Payload), nil
	}
	return exit, json.Unmarshal(out.Payload, &exit)
}

// functionError reads Lambda's account of a worker that died.
func functionError(payload []byte) registry.Exit {
	var e struct {
		Type    string `json:"errorType"`
		Message string `json:"errorMessage"`
	}
	if json.Unmarshal(payload, &e) != nil {
		e.Message = strings.ToValidUTF8(string(payload[:min(len(payload), 1024)]), "\uFFFD")
	}
	exit := registry.Exit{Cause: registry.Crashed, Message: "its worker died: " + strings.TrimSpace(e.Type+" "+e.Message), Abrupt: true}
	switch e.Type {
	case "Runtime.OutOfMemory":
		exit.Cause = registry.OutOfMemory
	case "Sandbox.Timedout":
		exit.Cause = registry.OutOfTime
	}
	return exit
}
