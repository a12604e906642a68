package mayfly

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"time"

	"github.com/mayfly/mayfly/pkg/aws"
	"github.com/mayfly/mayfly/pkg/internal/settings"
	"github.com/mayfly/mayfly/pkg/redact"
)

const (
	secretPrefix = "MAYFLY_SECRET_"
	// secretPause is how long an error stands, so that a million items do not each
	// pay to learn that a secret is missing.
	secretPause = 200 * time.Millisecond
)

type secretCell struct {
	mu    sync.Mutex
	value string
	err   error
	read  time.Time
}

type (
	secretKey  string
	clientsKey struct{}
)

// Secret returns a secret from Secrets Manager or, if the name starts with
// "ssm:", a parameter from Systems Manager. An executor reads each once, and from
// then on hides it in logs, errors and events.
//
// For work without AWS, a variable stands in for the secret:
// MAYFLY_SECRET_PROD_DB for "prod/db".
func (t *Task) Secret(name string) (string, error) {
	cell, _ := t.resource(secretKey(name), func(*Task) (any, func(), error) { return &secretCell{}, nil, nil })
	s := cell.(*secretCell)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.read.IsZero() || s.err != nil && time.Since(s.read) > secretPause {
		value, err := t.readSecret(name)
		if err != nil && t.Context().Err() != nil {
			return "", err // it says nothing of the secret
		}
		redact.Process.Add(value)
		s.value, s.err, s.read = value, err, time.Now()
	}
	return s.value, s.err
}

func (t *Task) readSecret(name string) (secret string, err error) {
	variable := secretVariable(name)
	if secret, set := os.LookupEnv(variable); set {
		return secret, nil
	}
	clients, err := t.resource(clientsKey{}, func(task *Task) (any, func(), error) {
		clients, err := aws.Load(task.Context())
		return clients, nil, err
	})
	if err == nil {
		secret, err = clients.(*aws.Clients).Secret(t.Context(), name)
	}
	if err != nil && !t.call.Task.Resources.Remote {
		err = fmt.Errorf("%w; to run without AWS, set %s", err, variable)
	}
	return secret, err
}

func secretVariable(name string) string {
	return secretPrefix + strings.Map(func(r rune) rune {
		if 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' {
			return r
		}
		return '_'
	}, strings.ToUpper(name))
}

// checkNoSecrets keeps stand-ins for secrets off AWS, where settings are stored in the clear.
func checkNoSecrets(s *settings.App) error {
	for name := range s.Env {
		if strings.HasPrefix(name, secretPrefix) && strings.HasPrefix(s.Master, "aws://") {
			return fmt.Errorf("%s would reach the stack in the clear: put the secret in Secrets Manager or Systems Manager instead", name)
		}
	}
	return nil
}
