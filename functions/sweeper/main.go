// The sweeper function removes what dead applications left.
package main

import (
	"context"
	"log"

	"github.com/mayfly/mayfly/functions"
)

func main() {
	log.Fatal(functions.Sweeper(context.Background()))
}
