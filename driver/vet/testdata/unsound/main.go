package main

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/mayfly/mayfly/driver/vet/testdata/settings"
	"github.com/mayfly/mayfly/driver/vet/testdata/shared"
	"github.com/mayfly/mayfly/pkg/mayfly"
)

type config struct{ N int }

var (
	pointerFlag = flag.Int("a", 0, "")
	boundFlag   int
	helperFlag  int
	mainFlag    int
	fromEnv, _  = strconv.Atoi(os.Getenv("N"))
	fromInit    string

	direct, field, aliased, byHelper, inThen int
	inMethod, inInterface, inString, inTable int
	inGeneric, inWrapper, inFunc, lentInThen int

	nested  struct{ inner config }
	pointer = &config{}
	table   = map[string]int{}
	stored  atomic.Int64
	preload sync.Map

	single, decoded *config
	once            = sync.OnceValue(func() *config { return &config{} })

	total int
	hits  atomic.Int64
)

var operations = map[string]func(uint8) uint8{}

func register(name string, f func(uint8) uint8) { operations[name] = f }

func defineFlags() { flag.IntVar(&helperFlag, "c", 0, "") }

func init() {
	flag.IntVar(&boundFlag, "b", 0, "")
	defineFlags()
	host := os.Getenv("HOST")
	fromInit = host + ":80"
	register("add", func(n uint8) uint8 { return n + uint8(inTable) }) // want "reads inTable"
}

func getSingle() *config {
	if single == nil { // want "reads single, which the program sets"
		single = &config{}
	}
	return single // want "reads single"
}

func getDecoded() *config {
	if decoded == nil { // want "reads decoded"
		decoded = &config{}
	}
	return decoded // want "reads decoded, which the program may change"
}

func put(key string) { preload.Store(key, 1) } // want "reads preload"

type record struct{}

func (record) method() int    { return inMethod }               // want "reads inMethod"
func (record) Score() int     { return inInterface }            // want "reads inInterface"
func (record) String() string { return strconv.Itoa(inString) } // want "reads inString"

type box[T any] struct{}

func (box[T]) get[U any]() int { return inGeneric } // want "reads inGeneric"

func score(s interface{ Score() int }) int { return s.Score() }

func use(...any) {}

var job = mayfly.Define("job", func(p *mayfly.Plan, _ int) mayfly.Value[int64] {
	return p.Range(0, 10, 1).Filter(keep).Count().Then(func(n int64) int64 {
		inThen = int(n)
		_ = json.Unmarshal([]byte("1"), &lentInThen)
		return n
	})
})

func keep(int64) bool {
	use(*pointerFlag)       // want "uses pointerFlag, which depends on a flag"
	use(boundFlag)          // want "uses boundFlag, which depends on a flag"
	use(helperFlag)         // want "reads helperFlag, which a flag sets"
	use(mainFlag)           // want "reads mainFlag, which a flag sets"
	use(flag.Arg(0))        // want "reads a flag"
	use(os.Args)            // want "reads the command line"
	use(os.Getenv("TOKEN")) // want "--env TOKEN"
	use(os.Environ())       // want "reads the environment"
	use(fromEnv)            // want "uses fromEnv, which depends on the environment variable N"
	use(fromInit)           // want "uses fromInit, which depends on the environment variable HOST"
	use(settings.Env("K"))  // want "uses Env, which depends on the environment"
	use(settings.Get("k"))  // want "reads the settings of package settings"
	use(settings.Separator) // want "reads settings.Separator, which the program sets"
	use(time.Local)         // want "reads time.Local"
	use(direct)             // want "reads direct, which the program sets"
	use(field)              // want "reads field"
	use(aliased)            // want "reads aliased"
	use(byHelper)           // want "reads byHelper"
	use(lentInThen)         // want "reads lentInThen, which Then may change"
	use(inThen)             // want "reads inThen"
	use(nested.inner.N)     // want "reads nested"
	use(pointer.N)          // want "reads pointer"
	use(table["a"])         // want "reads table"
	use(stored.Load())      // want "reads stored"
	use(once().N)           // want "reads once"
	use(getSingle().N, shared.Over(1), getDecoded().N)
	use(record{}.method(), score(record{}), fmt.Sprint(record{}), box[int]{}.get[int](), operations["add"](1))
	put("job")
	total++     // want "changes total on an executor"
	hits.Add(1) // want "changes hits on an executor"
	return true
}

func counter(name string, keep func(int64) bool) *mayfly.Job[int, int64] {
	return mayfly.Define(name, func(p *mayfly.Plan, _ int) mayfly.Value[int64] {
		return p.Range(0, 10, 1).Filter(keep).Count()
	})
}

var wrapped = counter("wrapped", func(n int64) bool { return n > int64(inWrapper) }) // want "reads inWrapper"

func init() {
	captured := flag.Int64("d", 0, "")
	mayfly.Define("captures", func(p *mayfly.Plan, _ int) mayfly.Value[int64] {
		return p.Range(0, *captured, 1).Count() // want "uses captured, which depends on a flag"
	})
}

var plain = mayfly.DefineFunc("plain", func(*mayfly.Task, int) (int, error) {
	return inFunc, nil // want "reads inFunc"
})

func setUp(n int) { byHelper = n }

func main() {
	flag.IntVar(&mainFlag, "e", 0, "")
	mayfly.Main(func(ctx context.Context, app *mayfly.App, args []string) error {
		n := len(args)
		direct, inMethod, inInterface, inString, inTable, inGeneric, inWrapper, inFunc = n, n, n, n, n, n, n, n
		field++
		alias := &aliased
		*alias = n
		setUp(n)
		nested.inner.N, pointer.N, table["a"] = n, n, n
		stored.Store(1)
		put(args[0])
		c := getSingle()
		c.N, once().N = n, n
		_ = json.Unmarshal([]byte(args[0]), getDecoded())
		settings.Set("k", args[0])
		settings.Separator, time.Local = args[0], time.UTC
		shared.Load(func(any) error { return nil })
		_, err := job.Run(ctx, app, 0)
		fmt.Println(total, hits.Load())
		return err
	})
}
