package table

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"unicode/utf8"

	"rsc.io/binaryregexp"
)

// stage takes a row's cells one at a time. No filter reorders cells, so none has to hold any, and
// a row of any width is filtered in constant memory.
type stage func(*Cell) error

// errRowDone ends a pass over a row once the remaining cells cannot matter.
var errRowDone = errors.New("the rest of the row is not needed")

// Evaluator applies a filter to one row after another, for engines that cannot do so themselves.
type Evaluator struct {
	first, output stage
	// verdicts has an entry for each Condition, and each depends only on those before it.
	verdicts []*verdict
	// probing is the verdict that this pass is finding, or nil in the pass that emits.
	probing       *verdict
	onRow, onPass []func()
	hasSink       bool
	key           []byte
	err           error
}

type verdict struct{ known, matched bool }

// NewEvaluator returns an evaluator that sends what passes the filter to visit.
func NewEvaluator(filter Filter, visit func(row []byte, cell *Cell) error) (*Evaluator, error) {
	e := &Evaluator{}
	e.output = func(c *Cell) error {
		if e.probing != nil {
			return nil
		}
		return visit(e.key, c)
	}
	e.first = filter.compile(e, e.output, true)
	return e, e.err
}

// Row filters one row. It calls replay once, and once more for each Condition; each time, replay
// must pass the row's cells to its argument, in order, and stop with the first error.
func (e *Evaluator) Row(key []byte, replay func(func(*Cell) error) error) error {
	e.key = key
	for _, begin := range e.onRow {
		begin()
	}
	for _, v := range e.verdicts {
		if err := e.pass(v, replay); err != nil {
			return err
		}
		v.known = true
	}
	return e.pass(nil, replay)
}

func (e *Evaluator) pass(probing *verdict, replay func(func(*Cell) error) error) error {
	e.probing = probing
	for _, begin := range e.onPass {
		begin()
	}
	if err := replay(e.first); err != nil && !errors.Is(err, errRowDone) {
		return err
	}
	return nil
}

// while passes cells until open first reports false.
func (e *Evaluator) while(next stage, sole bool, open func() bool) stage {
	return func(c *Cell) error {
		if open() {
			return next(c)
		}
		if sole && e.probing == nil && !e.hasSink {
			return errRowDone
		}
		return nil
	}
}

// rowsWhere passes the rows for which keep, asked once a row, reports true.
func (e *Evaluator) rowsWhere(next stage, sole bool, keep func() bool) stage {
	var kept bool
	e.onRow = append(e.onRow, func() { kept = keep() })
	return e.while(next, sole, func() bool { return kept })
}

// counter returns a number that is zero at the start of each pass.
func (e *Evaluator) counter() *int {
	n := new(int)
	e.onPass = append(e.onPass, func() { *n = 0 })
	return n
}

// pattern compiles a whole-value pattern in which each byte stands for itself.
func (e *Evaluator) pattern(text string) *binaryregexp.Regexp {
	var escaped strings.Builder
	quoted := false
	for _, b := range []byte(text) {
		switch {
		case b < utf8.RuneSelf:
			escaped.WriteByte(b)
		case quoted:
			fmt.Fprintf(&escaped, "x%02x", b)
		default:
			fmt.Fprintf(&escaped, `\x%02x`, b)
		}
		quoted = b == '\\' && !quoted
	}
	// Compiled alone first, so that a stray bracket cannot break out of the anchors.
	re, err := binaryregexp.Compile(escaped.String())
	if err == nil {
		re, err = binaryregexp.Compile(`\A(?:` + escaped.String() + `)\z`)
	}
	if err != nil {
		e.err = Invalidf("pattern %.100q: %.200v", text, err)
	}
	return re
}

func cellsWhere(next stage, keep func(*Cell) bool) stage {
	return func(c *Cell) error {
		if keep(c) {
			return next(c)
		}
		return nil
	}
}

// changed passes on a changed copy, since other branches of an Interleave see the original.
func changed(next stage, change func(*Cell)) stage {
	var copied Cell
	return func(c *Cell) error {
		copied = *c
		change(&copied)
		return next(&copied)
	}
}

func (f Chain) compile(e *Evaluator, next stage, sole bool) stage {
	for _, link := range slices.Backward(f) {
		next = link.compile(e, next, sole)
	}
	return next
}

func (f Interleave) compile(e *Evaluator, next stage, _ bool) stage {
	branches := make([]stage, len(f))
	for i, branch := range f {
		branches[i] = branch.compile(e, next, false)
	}
	return func(c *Cell) error {
		for _, branch := range branches {
			if err := branch(c); err != nil {
				return err
			}
		}
		return nil
	}
}

func (f Condition) compile(e *Evaluator, next stage, sole bool) stage {
	branch := func(filter Filter) stage {
		if filter == nil {
			filter = BlockAll{}
		}
		return filter.compile(e, next, sole)
	}
	ifTrue, ifFalse := branch(f.True), branch(f.False)

	// Stages are compiled from the output backwards, so what comes earlier goes in front.
	v := &verdict{}
	e.verdicts = slices.Insert(e.verdicts, 0, v)
	e.onRow = append(e.onRow, func() { *v = verdict{} })
	predicate := f.Predicate.compile(e, func(*Cell) error {
		if e.probing != v {
			return nil
		}
		v.matched = true
		return errRowDone
	}, false)

	return func(c *Cell) error {
		switch {
		case !v.known:
			return predicate(c)
		case v.matched:
			return ifTrue(c)
		default:
			return ifFalse(c)
		}
	}
}

func (Sink) compile(e *Evaluator, _ stage, _ bool) stage {
	e.hasSink = true
	return e.output
}

func (PassAll) compile(_ *Evaluator, next stage, _ bool) stage { return next }

func (BlockAll) compile(e *Evaluator, next stage, sole bool) stage {
	return e.while(next, sole, func() bool { return false })
}

func (f KeyPattern) compile(e *Evaluator, next stage, sole bool) stage {
	re := e.pattern(string(f))
	return e.rowsWhere(next, sole, func() bool { return re.Match(e.key) })
}

func (f RowSample) compile(e *Evaluator, next stage, sole bool) stage {
	return e.rowsWhere(next, sole, func() bool { return rand.Float64() < float64(f) })
}

func (f FamilyPattern) compile(e *Evaluator, next stage, _ bool) stage {
	re := e.pattern(string(f))
	var family string
	var matched bool
	return cellsWhere(next, func(c *Cell) bool {
		if c.Family != family {
			family, matched = c.Family, re.MatchString(c.Family)
		}
		return matched
	})
}

func (f QualifierPattern) compile(e *Evaluator, next stage, _ bool) stage {
	re := e.pattern(string(f))
	return cellsWhere(next, func(c *Cell) bool { return re.Match(c.Qualifier) })
}

func (f ValuePattern) compile(e *Evaluator, next stage, _ bool) stage {
	re := e.pattern(string(f))
	return cellsWhere(next, func(c *Cell) bool { return re.Match(c.Value) })
}

func (f ColumnRange) compile(_ *Evaluator, next stage, _ bool) stage {
	return cellsWhere(next, f.Contains)
}

func (f VersionRange) compile(_ *Evaluator, next stage, _ bool) stage {
	return cellsWhere(next, func(c *Cell) bool { return c.Version >= f.Start && (f.End == 0 || c.Version < f.End) })
}

func (f ValueRange) compile(_ *Evaluator, next stage, _ bool) stage {
	return cellsWhere(next, func(c *Cell) bool { return Range(f).Contains(c.Value) })
}

func (f ValueMask) compile(_ *Evaluator, next stage, _ bool) stage {
	return cellsWhere(next, func(c *Cell) bool {
		return slices.EqualFunc(c.Value, f, func(value, mask byte) bool { return value&mask == mask })
	})
}

func (f RowOffset) compile(e *Evaluator, next stage, _ bool) stage {
	seen := e.counter()
	return cellsWhere(next, func(*Cell) bool {
		*seen++
		return *seen > int(f)
	})
}

func (f RowLimit) compile(e *Evaluator, next stage, sole bool) stage {
	seen := e.counter()
	return e.while(next, sole, func() bool {
		*seen++
		return *seen <= int(f)
	})
}

func (f ColumnLimit) compile(e *Evaluator, next stage, _ bool) stage {
	seen := e.counter()
	var column Cell
	return cellsWhere(next, func(c *Cell) bool {
		if c.Family != column.Family || !bytes.Equal(c.Qualifier, column.Qualifier) {
			column.Family, column.Qualifier, *seen = c.Family, append(column.Qualifier[:0], c.Qualifier...), 0
		}
		*seen++
		return *seen <= int(f)
	})
}

func (StripValue) compile(_ *Evaluator, next stage, _ bool) stage {
	return changed(next, func(c *Cell) { c.Value = nil })
}

func (f ApplyLabel) compile(_ *Evaluator, next stage, _ bool) stage {
	return changed(next, func(c *Cell) { c.Label = string(f) })
}
