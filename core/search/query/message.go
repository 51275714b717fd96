// Package query reads what people type into a search box, and describes messages in
// the terms and tags that those queries ask for.
package query

import (
	"encoding/base64"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/search/analysis"
	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/protocol"
)

// The tags that say what kind of message a document is.
const (
	// Public marks a message in a public channel.
	Public             = index.Tag(protocol.KindPublic)
	hasFile  index.Tag = "file"
	inThread index.Tag = "thread"
)

// brevity tags a message that has at most so many terms. Of two messages with the
// same words, the shorter is more about them.
var brevity = []struct {
	terms int
	tag   index.Tag
}{{5, "terse"}, {20, "short"}, {80, "medium"}}

// From returns the tag of a user's messages. A user's id may hold spaces.
func From(user string) index.Tag {
	return index.Tag("@" + base64.RawURLEncoding.EncodeToString([]byte(user)))
}

// InKind returns the tag of the messages in one kind of channel.
func InKind(kind protocol.Kind) index.Tag { return index.Tag(kind) }

// repeats returns the tag of a message that has term more than once.
func repeats(term string) index.Tag { return index.Tag("*" + term) }

// Message is what search knows of a message.
type Message struct {
	User string
	Text string
	// FileNames has an entry for each file, even one with no name.
	FileNames []string
	// Kind is that of its channel.
	Kind protocol.Kind
	// Reply says that it is in a thread.
	Reply bool
}

// Describe returns a message's terms and tags.
func (m *Message) Describe() (terms, tags index.Terms) {
	tokens := analysis.Searchable(m.Text)
	for _, name := range m.FileNames {
		tokens = append(append(tokens, analysis.Token{Term: analysis.Gap}), analysis.Searchable(name)...)
	}
	words := termsOf(tokens)
	terms = index.Join(words...)

	var list strings.Builder
	list.Grow(64)
	tag := func(applies bool, t index.Tag) {
		if applies {
			list.WriteByte(' ')
			list.WriteString(string(t))
		}
	}
	tag(true, From(m.User))
	tag(m.Kind != "", InKind(m.Kind))
	tag(len(m.FileNames) > 0, hasFile)
	tag(m.Reply, inThread)
	for _, b := range brevity {
		tag(len(words) <= b.terms, b.tag)
	}
	words = slices.DeleteFunc(words, func(term string) bool { return !telling(term) })
	slices.Sort(words)
	for i := 1; i < len(words); i++ {
		if words[i] == words[i-1] && (i == 1 || words[i] != words[i-2]) {
			tag(true, repeats(words[i]))
		}
	}
	list.WriteByte(' ')
	return terms, index.Terms(list.String())
}

// telling reports whether repeating a term says that a message is about it.
func telling(term string) bool { return len(term) > 3 }

func termsOf(tokens []analysis.Token) []string {
	terms := make([]string, len(tokens))
	for i, token := range tokens {
		terms[i] = token.Term
	}
	return terms
}
