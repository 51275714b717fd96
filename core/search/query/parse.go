package query

import (
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dunlin-im/dunlin/core/search/analysis"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// Asker is what a query's meaning depends on, beside its text.
type Asker struct {
	// User is who "from:me" means.
	User string
	// Now is in the time zone of the query's dates.
	Now time.Time
	// ChannelsNamed returns the ids of the channels that "in:" may mean by a name.
	ChannelsNamed func(name string) []string
}

// Query is a search, understood.
type Query struct {
	// wanted is the words and phrases that a hit must have, in the order typed.
	wanted []run
	// filters is every other condition, but for those of which a hit needs only one.
	filters           index.All
	authors, channels index.Any
	// unfindable says that something was asked for that has no terms, such as "?!".
	unfindable bool
	// Shortened says that the text went on past the limits, and the rest was left out.
	Shortened bool
}

// run is terms that must be consecutive.
type run struct {
	terms []string
	// prefix says that the only term may be the start of a longer one.
	prefix bool
}

func (r run) query() index.Query {
	if r.prefix {
		return index.Prefix(r.terms[0])
	}
	return index.Phrase(index.Join(r.terms...))
}

// Parse reads a query. Any text as long as a message is one: what is not a usable
// filter is words, and a quotation that is never closed ends with the text.
func Parse(text string, asker Asker) (*Query, error) {
	q := &Query{}
	if length := utf8.RuneCountInString(text); length > protocol.MaxTextChars {
		return nil, protocol.Errorf(protocol.CodeTooLarge, "query is longer than %d characters", protocol.MaxTextChars)
	} else if length > protocol.MaxQueryChars {
		// Half a word would match nothing.
		text, q.Shortened = string([]rune(text)[:protocol.MaxQueryChars]), true
		if end := strings.LastIndexFunc(text, unicode.IsSpace); end > 0 {
			text = text[:end]
		}
	}
	for clauses := 0; ; clauses++ {
		if text = strings.TrimLeftFunc(text, unicode.IsSpace); text == "" || clauses == protocol.MaxQueryWords {
			q.Shortened = q.Shortened || text != ""
			return q, nil
		}
		var c clause
		c, text = cutClause(text)
		if !q.addFilter(c, asker) {
			q.addWords(c)
		}
	}
}

// clause is a word, a phrase or what may be a filter.
type clause struct {
	excluded bool
	// label is what came before a colon, with the colon.
	label  string
	value  string
	quoted bool
	prefix bool
}

// Keyboards pair quotation marks differently by language, so any of them closes any other.
const quotationMarks = `"“”„‟«»＂「」『』`

func isQuote(r rune) bool { return strings.ContainsRune(quotationMarks, r) }

// cutClause takes the first clause off text, which starts with no space.
func cutClause(text string) (c clause, rest string) {
	// Two dashes start a command's option, which is a word.
	if after, found := strings.CutPrefix(text, "-"); found && !strings.HasPrefix(after, "-") {
		c.excluded, text = true, after
	}
	if end := strings.IndexFunc(text, func(r rune) bool { return !unicode.IsLetter(r) }); end > 0 && text[end] == ':' {
		c.label, text = text[:end+1], text[end+1:]
	}
	if first, size := utf8.DecodeRuneInString(text); isQuote(first) {
		c.quoted = true
		c.value, rest = cutAt(text[size:], isQuote)
		_, size = utf8.DecodeRuneInString(rest)
		rest, c.prefix = strings.CutPrefix(rest[size:], "*")
		return c, rest
	}
	c.value, rest = cutAt(text, unicode.IsSpace)
	c.prefix = strings.HasSuffix(c.value, "*")
	return c, rest
}

func cutAt(text string, at func(rune) bool) (before, from string) {
	if end := strings.IndexFunc(text, at); end >= 0 {
		return text[:end], text[end:]
	}
	return text, ""
}

func (q *Query) addWords(c clause) {
	terms := termsOf(analysis.Words(c.label + c.value))
	if len(terms) == 0 {
		q.unfindable = true
		return
	}
	runs := []run{{terms: terms}}
	// Without spaces, a word is found inside a longer one anyway.
	if last := len(terms) - 1; c.prefix && !analysis.Unspaced(terms[last]) {
		runs = []run{{terms: terms[:last]}, {terms: terms[last:], prefix: true}}
		if last == 0 {
			runs = runs[1:]
		}
	}
	if c.excluded {
		q.filters = append(q.filters, index.Not{Query: allOf(runs)})
	} else {
		q.wanted = append(q.wanted, runs...)
	}
}

func allOf(runs []run) index.All {
	all := make(index.All, len(runs))
	for i, r := range runs {
		all[i] = r.query()
	}
	return all
}

// addFilter reports whether c is a filter.
func (q *Query) addFilter(c clause, asker Asker) bool {
	if c.value == "" {
		return false
	}
	var filter index.Query
	var alternatives *index.Any
	switch label, value := strings.ToLower(c.label), strings.ToLower(c.value); {
	case label == "from:":
		filter, alternatives = author(c.value, asker), &q.authors
	case label == "in:":
		filter, alternatives = channel(c.value, asker), &q.channels
	case label == "has:" && (value == "file" || value == "files"):
		filter = hasFile
	case label == "is:" && value == "thread":
		filter = inThread
	case label == "before:", label == "after:", label == "on:":
		filter = during(label, value, asker.Now)
	}
	switch {
	case filter == nil:
		return false
	case c.excluded:
		q.filters = append(q.filters, index.Not{Query: filter})
	case alternatives != nil:
		*alternatives = append(*alternatives, filter)
	default:
		q.filters = append(q.filters, filter)
	}
	return true
}

// author reads alice, @alice, <@alice> and me. An id may itself start with @.
func author(value string, asker Asker) index.Query {
	if len(value) > protocol.MaxIDBytes+len("<@>") {
		return nil
	}
	if value == "me" {
		return From(asker.User)
	}
	for user := range protocol.Mentions(value) {
		return From(user)
	}
	return index.Any{From(value), From(strings.TrimPrefix(value, "@"))}
}

// channel reads an id or a name, with or without #.
func channel(value string, asker Asker) index.Query {
	name := strings.TrimPrefix(value, "#")
	if name == "" {
		return nil
	}
	channels := index.Channels{name: 0}
	for _, id := range asker.ChannelsNamed(name) {
		channels[id] = 0
	}
	return channels
}
