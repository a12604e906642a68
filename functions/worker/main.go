// The worker function runs one executor of a user's program for each invocation.
package main

import (
	"context"
	"log"

	"github.com/mayfly/mayfly/functions"
)

func main() {
	log.Fatal(functions.Worker(context.Background()))
}
