package progress

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/mayfly/mayfly/pkg/cost"
	"github.com/mayfly/mayfly/pkg/event"
)

// Printable escapes the control characters in a user's text, other than tabs,
// so that it stays one line and cannot command a terminal.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if unicode.IsControl(r) && r != '\t' {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

func summary(t event.Totals, elapsed time.Duration, failed, emulated bool) string {
	var parts []string
	if t.Jobs > 1 {
		parts = append(parts, count(int64(t.Jobs), "job"))
	}
	if t.Stages > 0 {
		parts = append(parts, count(int64(t.Stages), "stage"))
	}
	parts = append(parts, count(int64(t.Tasks), "task"))
	if t.FailedJobs > 0 && !failed {
		parts = append(parts, count(int64(t.FailedJobs), "failed job"))
	}
	if t.FailedTasks > 0 {
		parts = append(parts, count(int64(t.FailedTasks), "failed attempt"))
	}
	bytes := func(n int64, verb string) {
		if n > 0 {
			parts = append(parts, humanize.Bytes(uint64(n))+" "+verb)
		}
	}
	bytes(t.Metrics.InputBytes, "read")
	bytes(t.Metrics.ShuffleWrite, "shuffled")
	bytes(t.Metrics.SpillBytes, "spilled")
	bytes(t.Metrics.OutputBytes, "written")
	line := outcome(failed, elapsed) + ": " + strings.Join(parts, ", ")
	if u := t.Usage; u != nil {
		line += fmt.Sprintf("; %.1f GB-s, %s, estimated %s", u.GBSeconds, count(u.Requests.Total(), "request"), cost.Dollars(u.Dollars))
		if emulated {
			line += " (emulated: nothing is billed)"
		}
	}
	return line
}

func outcome(failed bool, elapsed time.Duration) string {
	if failed {
		return "failed after " + duration(elapsed)
	}
	return "done in " + duration(elapsed)
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return humanize.Comma(n) + " " + noun
}

func duration(d time.Duration) string {
	switch {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%.1fs", d.Seconds())
	}
	return d.Round(time.Second).String()
}
