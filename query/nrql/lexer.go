package nrql

import (
	"errors"
	"strings"

	"github.com/alecthomas/participle/v2/lexer"
)

// The kinds of token, numbered as the lexer numbers its rules.
const (
	tokenSpace lexer.TokenType = lexer.EOF - 1 - iota
	tokenString
	tokenWord
	tokenNumber
	tokenUnclosed
	tokenSymbol
	tokenQuotedName
	tokenOther
)

// Every byte belongs to some token, so that all errors come from the parser, which knows what it
// expected. A colon continues a word only before a letter: job:rate is a name, width:10 is not.
var tokenRules = lexer.MustSimple([]lexer.SimpleRule{
	{Name: "Space", Pattern: `\s+|(?:--|//)[^\n]*|/\*(?s:.*?)\*/`},
	{Name: "String", Pattern: `[rR]'[^']*'|'(?:[^'\\]|\\(?s:.)|'')*'`},
	{Name: "Word", Pattern: `[\pL_%](?:[\pL\pN_.%]|:[\pL_])*`},
	{Name: "Number", Pattern: `(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?`},
	{Name: "Unclosed", Pattern: `/\*|'`},
	{Name: "Symbol", Pattern: `<[=>]?|[>!]=?|[-+*/()\[\],=:;]`},
	{Name: "QuotedName", Pattern: "`[^`]+`"},
	{Name: "Other", Pattern: `(?s:.)`},
})

// tokens is a cursor over a query's text. It reads on demand, so a fault stops the work.
type tokens struct {
	text  string
	lexer lexer.Lexer
	next  lexer.Token
	// end is the offset just past the last token taken.
	end int
}

func newTokens(text string) (*tokens, error) {
	lex, err := tokenRules.LexString("", text)
	if err != nil {
		return nil, err
	}
	t := &tokens{text: text, lexer: lex}
	t.take()
	return t, nil
}

// take returns the next token and moves past it and any space.
func (t *tokens) take() lexer.Token {
	taken := t.next
	t.end = taken.Pos.Offset + len(taken.Value)
	for {
		next, err := t.lexer.Next()
		if lexErr, ok := errors.AsType[*lexer.Error](err); ok {
			next = lexer.Token{Type: tokenOther, Pos: lexErr.Pos}
		}
		if t.next = next; next.Type != tokenSpace {
			return taken
		}
	}
}

// at reports whether the next token is the symbol or, in any case, the keyword.
func (t *tokens) at(word string) bool {
	return (t.next.Type == tokenWord || t.next.Type == tokenSymbol) && strings.EqualFold(t.next.Value, word)
}

// accept takes the next token if it is the symbol or keyword.
func (t *tokens) accept(word string) bool {
	found := t.at(word)
	if found {
		t.take()
	}
	return found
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
func unquote(token lexer.Token) string {
	value := token.Value
	switch {
	case token.Type == tokenWord:
		return value
	case token.Type == tokenQuotedName:
		return value[1 : len(value)-1]
	case value[0] != '\'':
		return value[2 : len(value)-1]
	}
	return stringEscapes.Replace(value[1 : len(value)-1])
}
