// Aggregate sums the revenue of each /24 network, from visits as lines of
// address,url,day,cents,agent.
//
//	aggregate VISITS OUT
package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

type paths struct{ In, Out string }

var revenue = mayfly.Define("revenue-by-network", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	return p.TextFile(arg.In).
		MapToPair(networkAndCents).
		ReduceByKey(func(a, b int64) int64 { return a + b }).
		Map(func(network string, cents int64) string { return network + "\t" + strconv.FormatInt(cents, 10) }).
		SaveAsTextFile(arg.Out)
})

// networkAndCents panics on a bad line, which fails the job with this message.
func networkAndCents(line string) (string, int64) {
	address, rest, _ := strings.Cut(line, ",")
	_, rest, _ = strings.Cut(rest, ",")
	_, rest, _ = strings.Cut(rest, ",")
	amount, _, _ := strings.Cut(rest, ",")
	cents, err := strconv.ParseInt(amount, 10, 64)
	dot := strings.LastIndexByte(address, '.')
	if err != nil || dot < 0 {
		panic(fmt.Sprintf("%q is not address,url,day,cents,agent", line))
	}
	return address[:dot], cents
}

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: aggregate VISITS OUT")
		}
		_, err := revenue.Run(ctx, app, paths{args[0], args[1]})
		return err
	})
}
