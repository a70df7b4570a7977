package datasource

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

var (
	// In a string, an escape is matched too, so that a value never follows a lone backslash.
	stringPart = regexp.MustCompile(`(?s)\\.|` + reference)
	rawPart    = regexp.MustCompile(reference)
	// bareValue is one name, number or duration: too little to change a query's structure.
	bareValue = regexp.MustCompile(`^(?:[\pL\d_.:]+|-[\d.]+|\d+ (?:millisecond|second|minute|hour|day|week|month|quarter|year)s?)$`)
)

// expand replaces the macros and variables in the query's text. A value is written to suit the
// place where it stands, so that it stays text, and is not itself expanded.
func (q *query) expand(l *language) (string, error) {
	var out strings.Builder
	var previous token
	end := 0
	for _, t := range l.tokens(q.Expr) {
		p := place{language: l, token: t, regex: previous.is(l.regexOperators...)}
		text, err := q.expandToken(p)
		if err != nil {
			return "", err
		}
		out.WriteString(q.Expr[end:t.offset])
		out.WriteString(text)
		previous, end = t, t.offset+len(t.text)
	}
	return out.String() + q.Expr[end:], nil
}

func (q *query) expandToken(p place) (text string, err error) {
	if p.kind == codeToken {
		return p.text, nil
	}
	parts := rawPart
	if p.kind == stringToken {
		parts = stringPart
	}
	text = parts.ReplaceAllStringFunc(p.text, func(reference string) string {
		if text, found := q.macro(strings.Trim(reference, "${}"), p.language); found {
			return text
		}
		values, found := q.Variables[reference]
		if !found {
			return reference // Such as label_replace's $1.
		}
		text, fault := p.write(reference, values)
		if fault != nil {
			err = cmp.Or(err, fmt.Errorf("%s %w", reference, fault))
		}
		return text
	})
	return text, err
}

// place is a token that may hold references.
type place struct {
	*language
	token
	regex bool
}

func (p place) write(reference string, values []string) (string, error) {
	if p.kind == referenceToken {
		return writeBare(values)
	}
	if p.regex {
		values = []string{alternation(values)}
	}
	quote := p.text[len(p.text)-1:]
	if listable := p.hasLists && p.text == "'"+reference+"'"; len(values) > 1 && !listable {
		return "", errors.New("has several values, so it needs =~ or !~ in PromQL, and IN or RLIKE in NRQL")
	}
	written := make([]string, len(values))
	for i, value := range values {
		if p.kind == stringToken {
			value = p.escape(value, quote)
		} else if strings.Contains(value, quote) {
			return "", fmt.Errorf("holds %s, so it needs a string that has escapes", quote)
		}
		written[i] = value
	}
	return strings.Join(written, "', '"), nil
}

// alternation returns a regular expression that matches exactly the values.
func alternation(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = regexp.QuoteMeta(value)
	}
	return "(?:" + strings.Join(quoted, "|") + ")"
}

func writeBare(values []string) (string, error) {
	for _, value := range values {
		if !bareValue.MatchString(value) {
			return "", fmt.Errorf("is %q, which is not a name, a number or a duration: put the variable in quotes", value)
		}
	}
	text := strings.Join(values, ", ")
	if strings.HasPrefix(text, "-") {
		return " " + text, nil // After another minus it would begin a comment.
	}
	return text, nil
}
