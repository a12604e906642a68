package aws

import (
	"context"
	"fmt"
	"strings"

	sdk "github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"
	"github.com/aws/aws-sdk-go-v2/service/ssm"

	"github.com/mayfly/mayfly/pkg/stack"
)

// Secret reads a secret from Secrets Manager, or a parameter from Systems
// Manager if the name starts with "ssm:". Each call is a request.
func (c *Clients) Secret(ctx context.Context, name string) (string, error) {
	if parameter, ok := strings.CutPrefix(name, stack.ParameterPrefix); ok {
		out, err := ssm.NewFromConfig(c.config).GetParameter(ctx, &ssm.GetParameterInput{Name: &parameter, WithDecryption: new(true)})
		if err != nil {
			return "", secretError(err, name)
		}
		return sdk.ToString(out.Parameter.Value), nil
	}
	out, err := secretsmanager.NewFromConfig(c.config).GetSecretValue(ctx, &secretsmanager.GetSecretValueInput{SecretId: &name})
	if err != nil {
		return "", secretError(err, name)
	}
	if out.SecretString == nil {
		return string(out.SecretBinary), nil
	}
	return *out.SecretString, nil
}

func secretError(err error, name string) error {
	switch errorCode(err) {
	case "ResourceNotFoundException", "ParameterNotFound":
		return fmt.Errorf("the secret %q does not exist", name)
	case "AccessDeniedException":
		return fmt.Errorf("the secret %q is denied: add it to the stack's secrets and deploy it again (%w)", name, err)
	}
	return fmt.Errorf("the secret %q: %w", name, err)
}
