package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// A terminal's progress line is redrawn in place; a log gets a new one.
const (
	terminalPace = 200 * time.Millisecond
	logPace      = 10 * time.Second
)

// progressLine tells the user how a long command goes.
type progressLine struct {
	out      io.Writer
	terminal bool
	pace     time.Duration
	shownAt  time.Time
	// drawn is set while the terminal's last line is the progress line.
	drawn bool
}

func newProgressLine(out io.Writer) progressLine {
	p := progressLine{out: out, pace: logPace, shownAt: time.Now()}
	if f, ok := out.(*os.File); ok && term.IsTerminal(int(f.Fd())) {
		p.terminal, p.pace = true, terminalPace
	}
	return p
}

func (p *progressLine) due() bool { return time.Since(p.shownAt) >= p.pace }

func (p *progressLine) draw(line string) {
	if p.clearProgress(); !p.terminal {
		line += "\n"
	}
	p.shownAt, p.drawn = time.Now(), p.terminal
	fmt.Fprint(p.out, line)
}

func (p *progressLine) clearProgress() {
	if p.drawn {
		fmt.Fprint(p.out, "\r\x1b[K")
	}
	p.drawn = false
}
