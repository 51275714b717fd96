// Package slacktest makes Slack exports, for tests and benchmarks.
package slacktest

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/protocol"
)

// Channel is a public channel, with its messages and replies in order.
type Channel struct {
	ID       string    `json:"id"`
	Name     string    `json:"name"`
	Created  int64     `json:"created"`
	Members  []string  `json:"members"`
	Messages []Message `json:"-"`
}

// Message is as an import should give it back.
type Message struct {
	User string      `json:"user"`
	Text string      `json:"text"`
	TS   protocol.TS `json:"ts"`
	// ThreadTS is zero in a top-level message.
	ThreadTS protocol.TS `json:"thread_ts,omitzero"`
}

// Corpus is a chat log as Slack would have held it.
type Corpus []Channel

// ReadCorpus reads a JSON Lines chat log, gzipped if its name says so. A line has channel,
// n, time, user, text and perhaps reply_to. Lines of one time get consecutive microseconds,
// and an answer to a reply joins that reply's thread.
func ReadCorpus(path string) (corpus Corpus, _ error) {
	lines, err := searchtest.ReadLog(path)
	if err != nil {
		return nil, err
	}
	type numbered struct{ place, n int }
	places, roots := map[string]int{}, map[numbered]protocol.TS{}
	for _, line := range lines {
		place, known := places[line.Channel]
		if !known {
			place, places[line.Channel] = len(corpus), len(corpus)
			corpus = append(corpus, Channel{Name: line.Channel, Created: line.Time.Unix()})
		}
		c, m := &corpus[place], Message{User: line.User, Text: line.Text, TS: protocol.TSOf(line.Time)}
		if known {
			m.TS = max(m.TS, c.Messages[len(c.Messages)-1].TS+1)
		}
		root := m.TS
		if line.ReplyTo != nil && roots[numbered{place, *line.ReplyTo}] != 0 {
			root = roots[numbered{place, *line.ReplyTo}]
			m.ThreadTS = root
		}
		roots[numbered{place, line.N}] = root
		c.Messages, c.Members = append(c.Messages, m), append(c.Members, m.User)
	}
	for i := range corpus {
		corpus[i].Members = slices.Clone(slices.Compact(slices.Sorted(slices.Values(corpus[i].Members))))
	}
	return corpus, nil
}

// Channels yields the corpus a number of times over, each copy under ids and names of its own.
func (corpus Corpus) Channels(times int) iter.Seq[Channel] {
	return func(yield func(Channel) bool) {
		for i := range times * len(corpus) {
			c := corpus[i%len(corpus)]
			if c.ID = fmt.Sprintf("C%08d", i+1); i >= len(corpus) {
				c.Name += fmt.Sprintf("-copy%d", i/len(corpus))
			}
			if !yield(c) {
				return
			}
		}
	}
}

// Messages counts the messages and replies of one copy.
func (corpus Corpus) Messages() (count int) {
	for _, c := range corpus {
		count += len(c.Messages)
	}
	return count
}

// WriteExport writes [Corpus.Channels] as a zip.
func (corpus Corpus) WriteExport(to io.Writer, times int) (err error) {
	archive := zip.NewWriter(to)
	put := func(name string, content any) {
		var entry io.Writer
		if err == nil {
			entry, err = archive.Create(name)
		}
		if err == nil {
			err = json.MarshalWrite(entry, content, jsontext.WithIndent("    "))
		}
	}
	put("channels.json", slices.Collect(corpus.Channels(times)))
	put("users.json", corpus.users())
	escape := strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")
	dateOf := func(m Message) string { return m.TS.Time().UTC().Format(time.DateOnly) }
	for c := range corpus.Channels(times) {
		var day []Message
		for i, m := range c.Messages {
			m.Text = escape.Replace(m.Text)
			if day = append(day, m); i == len(c.Messages)-1 || dateOf(c.Messages[i+1]) != dateOf(m) {
				put(c.Name+"/"+dateOf(m)+".json", day)
				day = day[:0]
			}
		}
	}
	return errors.Join(err, archive.Close())
}

type user struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}

func (corpus Corpus) users() (users []user) {
	seen := map[string]bool{}
	for _, c := range corpus {
		for _, id := range c.Members {
			if !seen[id] {
				seen[id], users = true, append(users, user{id, id})
			}
		}
	}
	return users
}
