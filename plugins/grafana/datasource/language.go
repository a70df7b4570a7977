package datasource

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/common/model"
)

// language is as much of a query language as it takes to put a value into it safely.
type language struct {
	// token matches the next token. Its groups are a comment, a string, a raw text and a reference.
	token *regexp.Regexp
	// escape writes a value for a string that has escapes and ends with the quote.
	escape func(value, quote string) string
	// regexOperators are followed by a regular expression.
	regexOperators []string
	// hasLists says that strings may be listed with commas, as in IN ('a', 'b').
	hasLists        bool
	windowsFitRange bool
	duration        func(time.Duration) string
}

// reference matches $name and ${name}.
const reference = `\$\w+|\$\{[^{}]+\}`

var (
	promQL = &language{
		token: regexp.MustCompile(`(?s)(#[^\n]*)|("(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*')|(` + "`[^`]*`" + `)|(` + reference + `)|[=!]~|\S`),
		escape: func(value, quote string) string {
			quoted := strconv.Quote(value)
			if quoted = quoted[1 : len(quoted)-1]; quote == "'" {
				return strings.NewReplacer(`\\`, `\\`, `\"`, `"`, `'`, `\'`).Replace(quoted)
			}
			return quoted
		},
		regexOperators: []string{"=~", "!~"},
		duration:       func(d time.Duration) string { return model.Duration(d).String() },
	}
	nrql = &language{
		token: regexp.MustCompile(`(?s)((?:--|//)[^\n]*|/\*.*?\*/)|('(?:\\.|''|[^'\\])*')|([rR]'[^']*'|` + "`[^`]*`" + `)|(` + reference + `)|[\pL\d_.%:]+|\S`),
		escape: func(value, _ string) string {
			return strings.NewReplacer(`\`, `\\`, `'`, `\'`).Replace(value)
		},
		regexOperators:  []string{"RLIKE"},
		hasLists:        true,
		windowsFitRange: true,
		duration:        func(d time.Duration) string { return fmt.Sprintf("%d milliseconds", d.Milliseconds()) },
	}
)

// tokenKind follows the order of the groups in a language's token pattern.
type tokenKind int

const (
	codeToken tokenKind = iota
	commentToken
	stringToken
	// rawToken is quoted, and has no escapes.
	rawToken
	referenceToken
)

type token struct {
	kind   tokenKind
	text   string
	offset int
}

// tokens splits a query, leaving out space and comments.
func (l *language) tokens(text string) []token {
	var tokens []token
	for _, match := range l.token.FindAllStringSubmatchIndex(text, -1) {
		t := token{text: text[match[0]:match[1]], offset: match[0]}
		for kind := commentToken; kind <= referenceToken; kind++ {
			if match[2*kind] >= 0 {
				t.kind = kind
			}
		}
		if t.kind != commentToken {
			tokens = append(tokens, t)
		}
	}
	return tokens
}

// is reports whether the token is one of the keywords or symbols, in any case.
func (t token) is(words ...string) bool {
	for _, word := range words {
		if strings.EqualFold(t.text, word) {
			return true
		}
	}
	return false
}
