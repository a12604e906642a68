// Csvjoin joins orders to their products and customers, and saves the revenue
// of each country and category as CSV. IN holds orders.csv, products.csv and
// customers.csv, each with its own delimiter and spelling of the header.
//
//	go run ./examples/csvjoin examples/csvjoin/testdata OUT
package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// A record needs fields only for the columns that the job uses.
type (
	order struct {
		CustomerID, SKU string
		Quantity        int64
	}
	product struct {
		SKU, Category string
		PriceCents    int64
	}
	customer struct{ CustomerID, Country string }
)

type sale struct {
	CustomerID, Category string
	Cents                int64
}

type market struct{ Country, Category string }

type revenue struct {
	market
	Cents int64
}

type paths struct{ In, Out string }

var revenueByMarket = mayfly.Define("revenue-by-market", func(p *mayfly.Plan, arg paths) mayfly.Value[mayfly.Saved] {
	orders := p.CSV[order](arg.In + "/orders.csv").KeyBy(func(o order) string { return o.SKU })
	products := p.CSV[product](arg.In + "/products.csv").KeyBy(func(p product) string { return p.SKU })
	customers := p.CSV[customer](arg.In + "/customers.csv").KeyBy(func(c customer) string { return c.CustomerID })

	sales := orders.Join(products, func(_ string, o order, p product) sale {
		return sale{o.CustomerID, p.Category, o.Quantity * p.PriceCents}
	}).Values().KeyBy(func(s sale) string { return s.CustomerID })

	// A left join, so that a sale to a customer who is not on file still counts.
	return sales.
		LeftJoin(customers, func(_ string, s sale, c customer, found bool) revenue {
			if !found {
				c.Country = "unknown"
			}
			return revenue{market{c.Country, s.Category}, s.Cents}
		}).
		Values().
		MapToPair(func(r revenue) (market, int64) { return r.market, r.Cents }).
		ReduceByKey(func(a, b int64) int64 { return a + b }).
		SortByKey(mayfly.Partitions(1)).
		Map(func(m market, cents int64) revenue { return revenue{m, cents} }).
		SaveAsCSV(arg.Out)
})

func main() {
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		if len(args) != 2 {
			return errors.New("usage: csvjoin IN OUT")
		}
		saved, err := revenueByMarket.Run(ctx, app, paths{args[0], args[1]})
		if err != nil {
			return err
		}
		fmt.Printf("saved %d markets to %s\n", saved.Records, saved.Path)
		return nil
	})
}
