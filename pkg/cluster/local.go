package cluster

import (
	"context"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"time"
)

const (
	// Emulated is the master that names the stack on this machine.
	Emulated = "emulated"
	// LocalName is that stack's name in its own CloudFormation.
	LocalName = "mayfly"
	// LocalEndpointVariable holds its URL, in place of LocalFile.
	LocalEndpointVariable = "MAYFLY_LOCAL_ENDPOINT"
)

// ErrNoLocalStack means that no emulated stack is up.
var ErrNoLocalStack = errors.New("no stack is up on this machine: start one with `mayfly local up`, " +
	"or let `mayfly submit --master emulated` start one for its run")

// LocalFile returns where `mayfly local up` keeps its stack's URL.
func LocalFile() (string, error) {
	cache, err := os.UserCacheDir()
	return filepath.Join(cache, "mayfly", "endpoint"), err
}

// LocalEndpoint returns the emulated stack's URL, and whether it answers there.
func LocalEndpoint(ctx context.Context) (string, bool) {
	endpoint := os.Getenv(LocalEndpointVariable)
	if file, err := LocalFile(); endpoint == "" && err == nil {
		data, _ := os.ReadFile(file) // With no file there is no URL, and so no answer.
		endpoint = string(data)
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, endpoint+"/health", nil)
	if err != nil {
		return "", false
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", false
	}
	defer response.Body.Close()
	return endpoint, response.StatusCode == http.StatusOK
}

// LocalEnv returns the environment in which the SDK reaches an emulated stack,
// and neither the user's account nor their settings for it.
func LocalEnv(endpoint string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + endpoint,
		"AWS_REGION=us-east-1",
		"AWS_ACCESS_KEY_ID=mayfly",
		"AWS_SECRET_ACCESS_KEY=mayfly",
		"AWS_CONFIG_FILE=" + os.DevNull,
		"AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull,
		"AWS_EC2_METADATA_DISABLED=true",
	}
}
