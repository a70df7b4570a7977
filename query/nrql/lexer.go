package nrql

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

// Every byte belongs to some token, so that all errors come from the parser, which knows what it
// expected. A quote or a comment that is never closed takes the rest of the text.
const (
	tokenEnd tokenKind = iota
	tokenSpace
	tokenWord
	tokenNumber
	tokenString
	tokenQuotedName
	tokenSymbol
	tokenUnclosed
)

type token struct {
	kind   tokenKind
	text   string
	offset int
	at     position
}

// tokens is a cursor over a query's text. It reads on demand, so a fault stops the work.
type tokens struct {
	text string
	next token
	// end is the offset just past the last token taken.
	end int
}

func newTokens(text string) *tokens {
	t := &tokens{text: text, next: token{at: position{1, 1}}}
	t.take()
	return t
}

func (t *tokens) done() bool { return t.next.kind == tokenEnd }

// stop ends the input where it is.
func (t *tokens) stop() {
	t.text, t.next = t.text[:t.next.offset], token{offset: t.next.offset, at: t.next.at}
}

// take returns the next token and moves past it and any space.
func (t *tokens) take() token {
	taken := t.next
	t.end = taken.offset + len(taken.text)
	for {
		next := token{offset: t.next.offset + len(t.next.text), at: t.next.at.after(t.next.text)}
		var length int
		next.kind, length = measureToken(t.text[next.offset:])
		next.text = t.text[next.offset:][:length]
		if t.next = next; next.kind != tokenSpace {
			return taken
		}
	}
}

// at reports whether the next token is the symbol or, in any case, the keyword.
func (t *tokens) at(word string) bool {
	return len(t.next.text) == len(word) && strings.EqualFold(t.next.text, word)
}

// accept takes the next token if it is the symbol or keyword.
func (t *tokens) accept(word string) bool {
	found := t.at(word)
	if found {
		t.take()
	}
	return found
}

func (p position) after(text string) position {
	for _, r := range text {
		if p.column++; r == '\n' {
			p = position{p.line + 1, 1}
		}
	}
	return p
}

// measureToken returns the kind and the length of the token that begins the text.
func measureToken(text string) (tokenKind, int) {
	first, size := utf8.DecodeRuneInString(text)
	pair := text[:min(len(text), 2)]
	closedBy := func(kind tokenKind, opening int, closing string) (tokenKind, int) {
		if i := strings.Index(text[opening:], closing); i >= 0 {
			return kind, opening + i + len(closing)
		}
		return tokenUnclosed, len(text)
	}
	switch {
	case text == "":
		return tokenEnd, 0
	case unicode.IsSpace(first):
		return tokenSpace, size
	case pair == "--" || pair == "//":
		comment, _, _ := strings.Cut(text, "\n")
		return tokenSpace, len(comment)
	case pair == "/*":
		return closedBy(tokenSpace, 2, "*/")
	case pair == "r'" || pair == "R'":
		return closedBy(tokenString, 2, "'")
	case first == '\'':
		return measureString(text)
	case first == '`' && pair != "``":
		return closedBy(tokenQuotedName, 1, "`")
	case startsWord(first) || first == '%':
		return tokenWord, wordLength(text)
	case digits(strings.TrimPrefix(pair, ".")) > 0:
		return tokenNumber, numberLength(text)
	case pair == "<=" || pair == ">=" || pair == "<>" || pair == "!=":
		return tokenSymbol, 2
	}
	return tokenSymbol, size
}

func startsWord(r rune) bool { return r == '_' || unicode.IsLetter(r) }

// wordLength goes past a colon only before a letter: job:rate is a name, and width:10 is not.
func wordLength(text string) int {
	for i, r := range text {
		if r == ':' {
			r, _ = utf8.DecodeRuneInString(text[i+1:])
		} else if r == '.' || r == '%' || unicode.IsDigit(r) {
			continue
		}
		if !startsWord(r) {
			return i
		}
	}
	return len(text)
}

func digits(text string) int { return len(text) - len(strings.TrimLeft(text, "0123456789")) }

func numberLength(text string) int {
	n := digits(text)
	if strings.HasPrefix(text[n:], ".") {
		n += 1 + digits(text[n+1:])
	}
	for _, exponent := range []string{"e", "E", "e-", "E-", "e+", "E+"} {
		if rest, found := strings.CutPrefix(text[n:], exponent); found && digits(rest) > 0 {
			return n + len(exponent) + digits(rest)
		}
	}
	return n
}

func measureString(text string) (tokenKind, int) {
	for i := 1; i < len(text); i++ {
		if text[i] == '\\' || strings.HasPrefix(text[i:], "''") {
			i++
		} else if text[i] == '\'' {
			return tokenString, i + 1
		}
	}
	return tokenUnclosed, len(text)
}

// isReserved reports whether a word needs backticks to serve as a name.
func isReserved(word string) bool {
	switch strings.ToUpper(word) {
	case "AND", "AS", "COMPARE", "FACET", "FALSE", "FROM", "IN", "IS", "LIKE", "LIMIT", "NOT", "NULL", "OFFSET", "OR",
		"ORDER", "RLIKE", "SELECT", "SINCE", "SLIDE", "TIMESERIES", "TRUE", "UNTIL", "WHERE", "WITH":
		return true
	}
	return false
}

var stringEscapes = strings.NewReplacer(`''`, `'`, `\'`, `'`, `\\`, `\`, `\n`, "\n", `\t`, "\t")

// unquote returns the text of a string, a quoted name or a word.
func unquote(t token) string {
	switch {
	case t.kind == tokenWord:
		return t.text
	case t.kind == tokenQuotedName:
		return t.text[1 : len(t.text)-1]
	case t.text[0] != '\'':
		return t.text[2 : len(t.text)-1]
	}
	return stringEscapes.Replace(t.text[1 : len(t.text)-1])
}
