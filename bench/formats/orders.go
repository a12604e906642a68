package main

import (
	"math"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/mayfly/mayfly/pkg/mayfly"
)

// Order has the usual mix of columns: unique and repeated, short and long, with
// nulls and with text that needs quoting. Formats.scala has the same class.
type Order struct {
	ID       int64     `csv:"id" json:"id" parquet:"id"`
	Customer string    `csv:"customer" json:"customer" parquet:"customer"`
	Country  string    `csv:"country" json:"country" parquet:"country"`
	URL      string    `csv:"url" json:"url" parquet:"url"`
	Quantity int32     `csv:"quantity" json:"quantity" parquet:"quantity"`
	Price    float64   `csv:"price" json:"price" parquet:"price"`
	Paid     bool      `csv:"paid" json:"paid" parquet:"paid"`
	Placed   time.Time `csv:"placed" json:"placed" parquet:"placed"`
	Note     *string   `csv:"note" json:"note" parquet:"note"`
}

var (
	countries = []string{"Brazil", "Canada", "España", "France", "India", "Japan", "Kenya", "Österreich", "United States"}
	notes     = []string{"leave at the door", "gift, please wrap", `ring the bell marked "B"`, "call first"}
)

func newOrder(id int64) Order {
	r := rand.New(rand.NewPCG(uint64(id), uint64(id)*0x9e3779b97f4a7c15))
	o := Order{
		ID:       id,
		Customer: "c-" + strconv.FormatInt(r.Int64N(50_000_000), 10),
		Country:  countries[r.IntN(len(countries))],
		URL:      "https://shop.example/items/" + strconv.FormatUint(r.Uint64(), 36),
		Quantity: 1 + r.Int32N(20),
		Price:    float64(r.IntN(100_000)) / 100,
		Paid:     r.IntN(10) > 0,
		Placed:   time.Unix(1_600_000_000+r.Int64N(100_000_000), 0).UTC(),
	}
	if r.IntN(4) == 0 {
		o.Note = &notes[r.IntN(len(notes))]
	}
	return o
}

// checksum uses every field, so that no engine can leave a column unread.
func checksum(o Order) int64 {
	sum := o.ID + int64(len(o.Customer)+len(o.URL)) + int64(o.Quantity) + int64(math.Round(o.Price*100)) + o.Placed.Unix()
	if o.Paid {
		sum++
	}
	if o.Country == "España" {
		sum += 2
	}
	if o.Note != nil {
		sum += int64(len(*o.Note))
	}
	return sum
}

// table is a folder of orders in one format.
type table struct {
	Format, Path string
	Rows         int64
}

func (t table) save(orders mayfly.RDD[Order]) mayfly.Value[mayfly.Saved] {
	switch t.Format {
	case "csv":
		return orders.SaveAsCSV(t.Path)
	case "json":
		return orders.SaveAsJSON(t.Path)
	}
	return orders.SaveAsParquet(t.Path)
}

func (t table) read(p *mayfly.Plan) mayfly.RDD[Order] {
	switch t.Format {
	case "csv":
		return p.CSV[Order](t.Path)
	case "json":
		return p.JSON[Order](t.Path)
	}
	return p.Parquet[Order](t.Path)
}

// generate writes one file, so that a scan has to split it.
var generate = mayfly.Define("generate", func(p *mayfly.Plan, t table) mayfly.Value[mayfly.Saved] {
	return t.save(p.Range(0, t.Rows, 1).Map(newOrder))
})

var scan = mayfly.Define("scan", func(p *mayfly.Plan, t table) mayfly.Value[int64] {
	return t.read(p).Map(checksum).Reduce(func(a, b int64) int64 { return a + b })
})

var convert = mayfly.Define("convert", func(p *mayfly.Plan, t [2]table) mayfly.Value[mayfly.Saved] {
	return t[1].save(t[0].read(p))
})
