package nrql

import (
	"math"
	"strconv"
	"strings"
	"time"
)

// parser reads a statement by recursive descent, with one token of look-ahead. The first fault
// sticks in err and ends the input, so every rule unwinds without checking for it.
type parser struct {
	*tokens
	err               error
	depth, maxNesting int
}

func parse(text string, maxNesting int) (*statement, error) {
	p := &parser{tokens: newTokens(text), maxNesting: maxNesting}
	s := p.statement()
	return s, p.err
}

func (p *parser) fail(err error) {
	if p.err == nil {
		p.err = err
	}
	p.stop()
}

// expected fails at the next token.
func (p *parser) expected(what string) {
	at := p.next.at
	p.fail(&SyntaxError{Line: at.line, Column: at.column, Expected: what, Found: describe(p.next)})
}

func describe(t token) string {
	switch {
	case t.kind == tokenEnd:
		return "the end of the query"
	case t.kind == tokenUnclosed && t.text[0] == '/':
		return "a comment with no end"
	case t.kind == tokenUnclosed && t.text[0] == '`':
		return "a name with no closing backtick"
	case t.kind == tokenUnclosed:
		return "a string with no closing quote"
	case t.text == `"`:
		return "a double quote (strings take single quotes, and names backticks)"
	}
	return quote(t.text)
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		p.expected(quote(word))
	}
}

func (p *parser) statement() *statement {
	s := &statement{}
	if !p.at("SELECT") && !p.at("FROM") {
		p.expected("SELECT or FROM")
	}
	seen := map[string]bool{}
	for !p.done() && !p.at(";") {
		at, keyword := p.next.at, strings.ToUpper(p.next.text)
		clause := p.clause(keyword)
		switch {
		case clause == nil && !seen["FROM"]:
			p.expected(`AS, "," or FROM`)
		case clause == nil:
			p.expected("WHERE, FACET, SINCE, UNTIL, TIMESERIES, SLIDE BY, COMPARE WITH, WITH TIMEZONE, ORDER BY, LIMIT, OFFSET or the end of the query")
		case seen[keyword] && keyword != "WHERE":
			p.fail(at.errorf("%s appears twice", keyword))
		default:
			seen[keyword] = true
			p.take()
			clause(s)
		}
	}
	for _, required := range []string{"SELECT", "FROM"} {
		if !seen[required] {
			p.expected(required)
		}
	}
	if p.accept(";"); !p.done() {
		p.expected("the end of the query")
	}
	return s
}

// clause returns the rule that reads what follows a keyword, or nil.
func (p *parser) clause(keyword string) func(*statement) {
	switch keyword {
	case "SELECT":
		return p.selectClause
	case "FROM":
		return p.fromClause
	case "WHERE":
		return p.whereClause
	case "FACET":
		return func(s *statement) { s.facets = list(p, p.facet) }
	case "ORDER":
		return p.orderClause
	case "LIMIT":
		return func(s *statement) { s.limit = p.count(true) }
	case "OFFSET":
		return func(s *statement) { s.offset = p.count(false) }
	case "SINCE":
		return func(s *statement) { s.since = p.instant() }
	case "UNTIL":
		return func(s *statement) { s.until = p.instant() }
	case "TIMESERIES":
		return func(s *statement) { s.timeseries = p.step(true) }
	case "SLIDE":
		return func(s *statement) { p.expect("BY"); s.slide = p.step(false) }
	case "COMPARE":
		return func(s *statement) { p.expect("WITH"); s.compare = p.duration(); p.expect("AGO") }
	case "WITH":
		return func(s *statement) { p.expect("TIMEZONE"); s.zone = p.string("a time zone in single quotes") }
	case "RAW":
		return func(*statement) {}
	}
	return nil
}

// whereClause adds to the conditions of any earlier WHERE.
func (p *parser) whereClause(s *statement) {
	if s.where == nil {
		s.where = &node{kind: andNode}
	}
	s.where.args = append(s.where.args, p.expression())
}

// list reads items separated by commas.
func list[T any](p *parser, item func() T) []T {
	items := []T{item()}
	for p.accept(",") {
		items = append(items, item())
	}
	return items
}

func (p *parser) selectClause(s *statement) {
	if !p.accept("*") {
		s.columns = list(p, p.column)
	}
}

func (p *parser) column() column {
	c := column{expr: p.expression()}
	if !p.accept("AS") {
		return c
	}
	if p.atName() || p.next.kind == tokenString && unquote(p.next) != "" {
		c.alias = unquote(p.take())
	} else {
		p.expected("a name")
	}
	return c
}

func (p *parser) atName() bool {
	return p.next.kind == tokenQuotedName || p.next.kind == tokenWord && !isReserved(p.next.text)
}

func (p *parser) fromClause(*statement) {
	if !p.atName() || !strings.EqualFold(unquote(p.next), "Metric") {
		p.expected("Metric, the only event type")
		return
	}
	p.take()
}

func (p *parser) facet() facet {
	if !p.accept("CASES") {
		return facet{attribute: p.operand()}
	}
	p.expect("(")
	f := facet{cases: list(p, func() column {
		p.expect("WHERE")
		return p.column()
	})}
	p.closeList()
	if p.accept("OR") {
		f.attribute = p.operand()
	}
	return f
}

func (p *parser) closeList() {
	if !p.accept(")") {
		p.expected(`"," or ")"`)
	}
}

func (p *parser) orderClause(s *statement) {
	p.expect("BY")
	s.order = &ordering{expr: p.sum(), ascending: p.accept("ASC")}
	s.order.descending = !s.order.ascending && p.accept("DESC")
}

func (p *parser) count(orMax bool) *count {
	c := &count{at: p.next.at, max: orMax && p.accept("MAX")}
	if c.max {
		return c
	}
	n, err := strconv.Atoi(p.next.text)
	switch {
	case err == nil:
		c.n = n
		p.take()
	case orMax:
		p.expected("a whole number or MAX")
	default:
		p.expected("a whole number")
	}
	return c
}

func (p *parser) step(optional bool) *step {
	s := &step{at: p.next.at, max: p.accept("MAX")}
	switch {
	case s.max || p.accept("AUTO"):
	case p.next.kind == tokenNumber:
		length := p.duration()
		if s.length = int64(length.number); s.length == 0 {
			p.fail(length.at.errorf("the interval must be a millisecond or more"))
		}
	case !optional:
		p.expected("an interval such as 5 minutes, AUTO or MAX")
	}
	return s
}

func (p *parser) instant() *instant {
	i := &instant{at: p.next.at}
	word := strings.ToLower(p.next.text)
	_, isWeekday := weekday(word)
	switch {
	case p.next.kind == tokenString:
		i.literal = p.operand()
	case p.next.kind == tokenNumber:
		if i.literal = p.operand(); i.literal.kind == durationNode {
			p.expect("AGO")
		} else if p.atName() && !p.at("RAW") {
			p.expected(expectedUnit)
		}
	case word == "this" || word == "last":
		p.take()
		if i.modifier, i.word = word, strings.ToLower(p.next.text); !isCalendarPeriod(i.word) {
			p.expected("hour, day, week, month, quarter or year")
		}
		p.accept(i.word)
	case isWeekday || word == "now" || word == "today" || word == "yesterday":
		i.word = word
		p.take()
	default:
		p.expected("a time such as 1 hour ago, today, '2024-05-01 12:00' or epoch milliseconds")
	}
	return i
}

const (
	expectedUnit = "a unit of time such as seconds, minutes, hours or days"

	second = int64(time.Second / time.Millisecond)
	minute = 60 * second
	hour   = 60 * minute
	day    = 24 * hour
	// maxTime is the year 10000. No time or duration exceeds it, so their sums cannot overflow.
	maxTime = 253402300800 * second
)

// unitLength returns the milliseconds in a unit of time, or zero.
func unitLength(word string) int64 {
	switch strings.TrimSuffix(strings.ToLower(word), "s") {
	case "millisecond":
		return 1
	case "second":
		return second
	case "minute":
		return minute
	case "hour":
		return hour
	case "day":
		return day
	case "week":
		return 7 * day
	case "month":
		return 30 * day
	case "quarter":
		return 91 * day
	case "year":
		return 365 * day
	}
	return 0
}

func (p *parser) duration() *node {
	if p.next.kind != tokenNumber {
		p.expected("an interval such as 5 minutes")
	}
	n := p.operand()
	if n.kind != durationNode {
		p.expected(expectedUnit)
	}
	return n
}

// quantity reads a number and, if one follows, its unit of time.
func (p *parser) quantity(n *node) {
	var err error
	if n.number, err = strconv.ParseFloat(p.next.text, 64); err != nil {
		p.expected("a number that fits in 64 bits")
		return
	}
	p.take()
	if unit := unitLength(p.next.text); unit > 0 {
		p.take()
		if n.kind, n.number = durationNode, math.Round(n.number*float64(unit)); n.number > float64(maxTime) {
			p.fail(n.at.errorf("the interval is too long"))
		}
	}
}

func (p *parser) string(what string) *node {
	if p.next.kind != tokenString {
		p.expected(what)
	}
	return p.operand()
}
