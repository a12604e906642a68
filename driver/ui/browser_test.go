package ui

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/mayfly/mayfly/internal/testtool"
	"github.com/mayfly/mayfly/pkg/event"
	"github.com/mayfly/mayfly/pkg/store"
)

type tab struct {
	t   *testing.T
	ctx context.Context
}

func launch(t *testing.T) context.Context {
	options := append(slices.Clone(chromedp.DefaultExecAllocatorOptions[:]),
		chromedp.ExecPath(testtool.Path(t, "chromium")),
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 1200),
		chromedp.WSURLReadTimeout(time.Minute),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("no-sandbox", os.Geteuid() == 0))
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Minute)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, options...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	must(t, chromedp.Do(ctx))
	t.Cleanup(func() { _ = chromedp.Cancel(ctx) }) // lets its helper processes end before their folder goes
	return ctx
}

// open shows the UI in a new tab, and fails the test if the page logs anything:
// an exception, a missing file or a breach of its policy.
func open(t *testing.T, browser context.Context, s *Server) tab {
	ctx, cancel := chromedp.NewContext(browser)
	messages := chromedp.Console(ctx)
	var listening sync.WaitGroup
	listening.Go(func() {
		for message, err := range messages {
			if err != nil {
				return
			}
			t.Errorf("console: %s", message)
		}
	})
	t.Cleanup(listening.Wait)
	t.Cleanup(cancel)
	p := tab{t, ctx}
	p.do(chromedp.Navigate(s.URL()))
	p.see("Past applications")
	return p
}

func (p tab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	must(p.t, chromedp.Do(p.ctx, steps...))
}

func (p tab) eval[T any](script string, args ...any) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](fmt.Sprintf(script, args...), chromedp.EvalAwaitPromise))
	must(p.t, err)
	return value
}

func (p tab) until(script string, args ...any) {
	p.t.Helper()
	for deadline := time.Now().Add(time.Minute); !p.eval[bool]("Boolean("+script+")", args...); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			p.t.Fatalf("never true: %s\n%s", fmt.Sprintf(script, args...), p.eval[string]("document.body.innerText"))
		}
	}
}

func (p tab) see(texts ...string) {
	p.t.Helper()
	for _, text := range texts {
		p.until("document.body.innerText.includes(%q)", text)
	}
}

// press clicks the first link or button in the page's body whose text starts so.
func (p tab) press(text string) {
	p.t.Helper()
	const found = `[...document.querySelectorAll("main a, main button")].find(a => a.textContent.startsWith(%q))`
	p.until(found, text)
	p.eval[bool](found+".click(), true", text)
}

func TestInChromium(t *testing.T) {
	t.Parallel()
	browser := launch(t)

	t.Run("every page shows users' text as text", func(t *testing.T) {
		const markup = `<b id=made>"bold"</b>&amp;`
		memory, _ := sample(t, markup)
		p := open(t, browser, serve(t, Source{Master: markup, History: memory, Stack: &fakeStack{worker: markup}}))
		check := func(texts ...string) {
			t.Helper()
			p.see(append(texts, markup)...)
			if p.eval[bool](`document.querySelector("#made") !== null`) {
				t.Error("text became an element")
			}
			for _, slip := range []string{"undefined", "NaN", "[object", "false", "null"} {
				if text := p.eval[string]("document.body.innerText"); strings.Contains(text, slip) {
					t.Errorf("the page says %q:\n%s", slip, text)
				}
			}
		}
		check("Workers", "$0.012")
		p.press(markup)
		check("Executors", "Lambda GB-seconds")
		p.press("0 · ")
		check("Stage graph", "skewed", "failure "+markup, "stack "+markup, "1 more like it", "1,234", "Planning")
		p.press("Stage 0")
		check("Duration ▾")
		p.eval[bool]("history.back(), true")
		check("Stage graph")
		p.press("Stage 1")
		check("Skew", "Median")
		p.press("Logs")
		check("first "+markup, "second")
		p.eval[bool](`location.hash = "#/app/logs?stage=1&task=1", true`)
		p.until(`!document.body.innerText.includes("second")`)
		check("first " + markup)
	})

	t.Run("a running application is followed and can be killed", func(t *testing.T) {
		memory, w := sample(t, "live")
		stack := &fakeStack{worker: "w"}
		p := open(t, browser, serve(t, Source{History: memory, Stack: stack}))
		p.press("live")
		p.see("Executors")
		w.emit(event.Event{Kind: event.JobStarted, Job: &event.Job{ID: 2, Name: "a later job"}})
		p.eval[bool]("window.confirm = () => true, true")
		p.press("Kill")
		p.see("a later job")
		if stack.kills() != "app" {
			t.Errorf("killed %q", stack.kills())
		}
	})

	t.Run("another site's page gets nothing", func(t *testing.T) {
		stack := &fakeStack{}
		s := serve(t, Source{History: store.NewMemory(), Stack: stack})
		open(t, browser, s) // the user is signed in
		other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") }))
		defer other.Close()
		ctx, cancel := chromedp.NewContext(browser)
		defer cancel()
		p := tab{t, ctx}
		p.do(chromedp.Navigate(other.URL))
		// Not even the token would help it.
		outcomes := p.eval[[]string](`(async (api, headers) => (await Promise.allSettled([
			fetch(api + "apps", {credentials: "include"}),
			fetch(api + "apps", {headers}),
			fetch(api + "apps/app/kill", {method: "POST", headers}),
			fetch(api + "apps/app/kill", {method: "POST", mode: "no-cors", credentials: "include"}),
		])).map(result => result.value?.ok ? "answered" : "refused"))(%q, {Authorization: %q})`, s.origin()+"/api/", "Bearer "+s.token)
		if len(outcomes) != 4 || slices.Contains(outcomes, "answered") || stack.kills() != "" {
			t.Errorf("%v, and killed %q", outcomes, stack.kills())
		}
	})

	t.Run("100,000 tasks make a small page", func(t *testing.T) {
		p := open(t, browser, serve(t, Source{History: large(t)}))
		start := time.Now()
		p.eval[bool](`location.hash = "#/app/jobs/0", true`)
		p.see("100,000 of 100,000")
		p.until(`(c => c.getContext("2d").getImageData(c.width / 2, 33, 1, 1).data[3] > 100)(document.querySelector("canvas"))`)
		t.Logf("read and drawn in %v", time.Since(start))
		y := p.eval[float64](`document.querySelector("canvas").getBoundingClientRect().top + 33`)
		p.do(chromedp.DragAndDropXY(600, y, 610, y))
		p.see("Show the whole job")
		p.do(chromedp.MouseClickXY(600, y))
		p.see("1–50 of 100,000")
		p.press("Next")
		p.see("51–100 of 100,000")
		if n := p.eval[int](`document.querySelectorAll("*").length`); n > 2000 {
			t.Errorf("%d elements", n)
		}
	})
}
