// Package jsoncut walks the outer levels of a large JSON text in place, so that only its small
// parts need a parser, whose tree takes many times their size.
package jsoncut

import (
	"errors"
	"strings"
)

// ErrCutShort means that the text ends inside a value.
var ErrCutShort = errors.New("the JSON ends too soon")

var (
	errNotObject = errors.New("not a JSON object")
	errNotArray  = errors.New("not a JSON array")
)

func skipSpace(text string) string {
	for text != "" && text[0] <= ' ' {
		text = text[1:]
	}
	return text
}

// Expect consumes a punctuation mark and the space around it.
func Expect(text string, mark byte) (rest string, ok bool) {
	if text = skipSpace(text); text == "" || text[0] != mark {
		return text, false
	}
	return skipSpace(text[1:]), true
}

// Members walks the object at the start of text, and returns what follows. The visitor consumes each value.
func Members(text string, visit func(key, text string) (rest string, err error)) (rest string, err error) {
	rest, more := Expect(text, '{')
	if !more {
		return "", errNotObject
	}
	for more && strings.HasPrefix(rest, `"`) {
		end := stringEnd(rest, 0)
		value, ok := Expect(rest[min(end+1, len(rest)):], ':')
		if !ok {
			return "", errNotObject
		}
		if rest, err = visit(rest[1:end], value); err != nil {
			return "", err
		}
		rest, more = Expect(rest, ',')
	}
	return closing(rest, '}', errNotObject)
}

// Elements walks the array at the start of text, and returns what follows. The visitor consumes each element.
func Elements(text string, visit func(text string) (rest string, err error)) (rest string, err error) {
	rest, more := Expect(text, '[')
	if !more {
		return "", errNotArray
	}
	for more && rest != "" && rest[0] != ']' {
		if rest, err = visit(rest); err != nil {
			return "", err
		}
		rest, more = Expect(rest, ',')
	}
	return closing(rest, ']', errNotArray)
}

func closing(text string, mark byte, otherwise error) (rest string, err error) {
	if text == "" {
		return "", ErrCutShort
	}
	if rest, ok := Expect(text, mark); ok {
		return rest, nil
	}
	return "", otherwise
}

// Value splits off the member or element at the start of text, without checking it.
func Value(text string) (value, rest string, err error) {
	for i, depth := 0, 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i)
		case '{', '[':
			depth++
		case '}', ']':
			if depth--; depth < 0 {
				return text[:i], text[i:], nil
			}
		case ',':
			if depth == 0 {
				return text[:i], text[i:], nil
			}
		}
	}
	return "", "", ErrCutShort
}

// Count returns about how many values a parser would build for the text.
func Count(text string) (values int) {
	for i := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i)
		case '{', '[', ',':
			values++
		}
	}
	return values
}

// stringEnd returns the index of the quote that closes the one at i, or one past the text.
func stringEnd(text string, i int) int {
	for i++; i < len(text) && text[i] != '"'; i++ {
		if text[i] == '\\' {
			i++
		}
	}
	return i
}
