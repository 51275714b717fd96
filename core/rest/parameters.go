package rest

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/core/chat"
	"github.com/dunlin-im/dunlin/protocol"
)

// parameter is an optional query parameter or header.
type parameter struct {
	name, in, jsonType, doc string
}

var (
	cursorParameter    = parameter{"cursor", "query", "string", "The next_cursor of the page before."}
	limitParameter     = parameter{"limit", "query", "integer", ""}
	afterParameter     = parameter{"after", "query", "integer", "Only events with a higher seq."}
	oldestParameter    = parameter{"oldest", "query", "string", "Only messages with a later ts."}
	latestParameter    = parameter{"latest", "query", "string", "Only messages with an earlier ts."}
	inclusiveParameter = parameter{"inclusive", "query", "boolean", "Also a message whose ts equals oldest or latest."}
	hiddenParameter    = parameter{"include_hidden", "query", "boolean", "Also the channels that the caller has hidden."}
	queryParameter     = parameter{"query", "query", "string", "Only channels whose name or id holds this, in either case."}

	idempotencyKeyParameter = parameter{protocol.IdempotencyKeyHeader, "header", "string", "The same as the idempotency_key field."}
)

func pageParameters(usual int) []parameter {
	limit := limitParameter
	limit.doc = fmt.Sprintf("The most items to return: 1 to %d, and %d by default.", protocol.MaxPageItems, usual)
	return []parameter{cursorParameter, limit}
}

func paged(more ...parameter) []parameter {
	return append(pageParameters(protocol.DefaultPageItems), more...)
}

// A parser returns a parameter's value, or else what it should have been.
type parser[T any] func(text string) (value T, expected string)

// optional returns a query parameter, or nil if it is absent or empty.
func optional[T any](c *call, p parameter, parse parser[T]) (*T, error) {
	query, err := c.query()
	if err != nil {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "the query string is not properly escaped")
	}
	text := query.Get(p.name)
	if text == "" {
		return nil, nil
	}
	value, expected := parse(text)
	if expected != "" {
		return nil, protocol.Errorf(protocol.CodeInvalidArgument, "%s must be %s, not %.40q", p.name, expected, text)
	}
	return &value, nil
}

func orZero[T any](given *T, err error) (value T, _ error) {
	if given != nil {
		value = *given
	}
	return value, err
}

func (c *call) page() (chat.Page, error) {
	limit, err := orZero(optional(c, limitParameter, parseLimit))
	query, _ := c.query() // if it is malformed, err already says so
	return chat.Page{Cursor: query.Get(cursorParameter.name), Limit: limit}, err
}

func parseLimit(text string) (int, string) {
	limit, err := strconv.Atoi(text)
	if err != nil || limit < 1 || limit > protocol.MaxPageItems {
		return 0, fmt.Sprintf("a whole number from 1 to %d", protocol.MaxPageItems)
	}
	return limit, ""
}

func parseSeq(text string) (uint64, string) {
	seq, err := strconv.ParseUint(text, 10, 63)
	return seq, expecting(err, "a whole number, zero or more")
}

func parseTS(text string) (protocol.TS, string) {
	ts, err := protocol.ParseTS(text)
	return ts, expecting(err, "a ts such as 1798873457.000100")
}

func parseText(text string) (string, string) {
	if !utf8.ValidString(text) || utf8.RuneCountInString(text) > protocol.MaxNameChars {
		return "", fmt.Sprintf("up to %d characters of UTF-8", protocol.MaxNameChars)
	}
	return text, ""
}

func parseBool(text string) (bool, string) {
	value, err := strconv.ParseBool(text)
	return value, expecting(err, "true or false")
}

func expecting(err error, expected string) string {
	if err == nil {
		return ""
	}
	return expected
}
