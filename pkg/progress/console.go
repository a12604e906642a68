package progress

import (
	"bytes"
	"fmt"
	"io"
	"os"

	"golang.org/x/term"
)

const eraseBelow = "\x1b[J"

// console is an mpb.ConsoleWriter that leaves the cursor on an empty line above
// the bars. mpb's own leaves it below them and climbs back, which erases
// whatever the program has printed in between.
type console struct {
	bytes.Buffer
	file *os.File
}

func (c *console) IsTerminal() bool { return true }

// GetTermSize keeps back the lines above and below the bars, and the last
// column, in which some terminals wrap.
func (c *console) GetTermSize() (width, height int, err error) {
	width, height, err = term.GetSize(int(c.file.Fd()))
	return max(0, width-1), max(0, height-2), err
}

func (c *console) Flush(lines int) error {
	defer c.Reset()
	frame := eraseBelow
	if lines > 0 {
		frame += fmt.Sprintf("\n%s\x1b[%dA", c.Bytes(), lines+1)
	}
	_, err := io.WriteString(c.file, frame)
	return err
}
