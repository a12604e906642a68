// Service runs a job for each HTTP request, all on one App. GET /products?n=N
// counts the different numbers in an N by N multiplication table. Small and large
// tables go to different FAIR pools, so a large one does not hold up the small.
//
//	service [ADDRESS]
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

const (
	largestSmall = 1000
	largest      = 20_000
	// A core passes to another pool only between tasks, so they are kept short.
	productsPerTask = 200_000
	// Requests past these are turned away, since each job takes memory and money.
	maxSmall, maxLarge = 64, 4
)

var pools = []mayfly.Option{mayfly.FairPool("small", 4, 1), mayfly.FairPool("large", 1, 0)}

var products = mayfly.Define("products", func(p *mayfly.Plan, n int64) mayfly.Value[int64] {
	return p.Range(1, n+1, int(1+n*n/productsPerTask)).
		FlatMap(func(row int64, emit func(int64)) {
			for column := row; column <= n; column++ {
				emit(row * column)
			}
		}).
		Distinct().
		Count()
})

func handler(app *mayfly.App) http.Handler {
	admitted := map[string]chan struct{}{"small": make(chan struct{}, maxSmall), "large": make(chan struct{}, maxLarge)}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /products", func(w http.ResponseWriter, r *http.Request) {
		n, err := strconv.ParseInt(r.FormValue("n"), 10, 64)
		if err != nil || n < 1 || n > largest {
			http.Error(w, fmt.Sprint("n must be from 1 to ", largest), http.StatusBadRequest)
			return
		}
		pool := "small"
		if n > largestSmall {
			pool = "large"
		}
		select {
		case admitted[pool] <- struct{}{}:
			defer func() { <-admitted[pool] }()
		default:
			http.Error(w, "too many "+pool+" jobs are running", http.StatusTooManyRequests)
			return
		}
		// A client that goes away cancels its job.
		count, err := products.Run(r.Context(), app, n, mayfly.InPool(pool))
		if err == nil {
			fmt.Fprintln(w, count)
		} else if r.Context().Err() == nil {
			log.Printf("n=%d: %v", n, err)
			http.Error(w, "the job failed", http.StatusInternalServerError)
		}
	})
	return mux
}

func serve(ctx context.Context, app *mayfly.App, args []string) error {
	if len(args) > 1 {
		return errors.New("usage: service [ADDRESS]")
	}
	listener, err := net.Listen("tcp", append(args, "localhost:8080")[0])
	if err != nil {
		return err
	}
	log.Printf("try http://%s/products?n=100", listener.Addr())
	server := &http.Server{Handler: handler(app), ReadHeaderTimeout: 10 * time.Second}
	context.AfterFunc(ctx, func() { server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func main() { mayfly.Main(serve, append(pools, mayfly.Progress(nil))...) }
