package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"

	"github.com/dunlin-im/dunlin/bench/internal/measure"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// For each copy of the log, each of the reader's channels gains weekMessages while they are
// away, and the crowd has crowdMembers.
const weekMessages, crowdMembers = 50, 10_000

// logRun is what the flags say of a run on a chat log.
type logRun struct {
	path, pageScript, skip string
	times                  int
}

// logSet is a server that is given a chat log. Each row may need those before it.
type logSet struct {
	*dataSet
	logRun
	corpus   slacktest.Corpus
	imported []slacktest.Channel
	// lines are the messages of the first copy, under their channels' ids.
	lines      []searchtest.Line
	counsel    *dunlin.Client
	random     *rand.Rand
	searchable bool
	// detail is what a row adds to its times.
	detail string
}

func (r logRun) run(ctx context.Context, options target.Options, samples int, out io.Writer) error {
	skip, err := regexp.Compile(cmp.Or(r.skip, "^$"))
	if err != nil || r.times < 1 {
		return errors.Join(errors.New("-times must be above zero, and -skip a regular expression"), err)
	}
	l := &logSet{logRun: r, random: rand.New(rand.NewPCG(1, 1))}
	if l.corpus, err = slacktest.ReadCorpus(r.path); err != nil {
		return err
	}
	l.imported = slices.Collect(l.corpus.Channels(r.times))
	for _, c := range l.imported[:len(l.corpus)] {
		for _, m := range c.Messages {
			l.lines = append(l.lines, searchtest.Line{Channel: c.ID, User: m.User, Text: m.Text})
		}
	}
	options.Files = true
	return target.Run(ctx, options, func(ctx context.Context, t *target.Target) (err error) {
		if l.dataSet, err = newDataSet(t, size{channels: usualChannels, members: crowdMembers * r.times}); err != nil {
			return err
		}
		defer l.hangUp()
		if l.counsel, err = t.Client("counsel", protocol.RoleCompliance, 0); err != nil {
			return err
		}
		fmt.Fprintf(out, "%d messages. Times are in milliseconds.\n\n| route | calls | p50 | p99 | |\n| --- | ---: | ---: | ---: | --- |\n", r.times*len(l.lines))
		var searches []route
		if l.searchable = (!options.Cluster || options.Search != "") && !slices.Contains(options.Env, "DUNLIN_SEARCH=false"); l.searchable {
			searches = l.searches(samples)
		}
		for _, row := range slices.Concat(l.importing(), searches, l.pages("hot"), l.lookUps(), l.aging(), l.week(), l.changes(), l.crowding()) {
			if l.detail = ""; skip.MatchString(row.name) {
				continue
			}
			took, err := row.sample(ctx, samples)
			if err != nil {
				return err
			}
			fmt.Fprintf(out, "| %s | %d | %s | %s | %s |\n", row.name, len(took), measure.Millis(took.Percentile(50)), measure.Millis(took.Percentile(99)), l.detail)
		}
		return nil
	})
}

// anyMessage picks a top-level message from all copies of the log.
func (l *logSet) anyMessage() protocol.MessageRef {
	c := l.imported[l.random.IntN(len(l.imported))]
	m := c.Messages[l.random.IntN(len(c.Messages))]
	return protocol.MessageRef{ChannelID: c.ID, TS: cmp.Or(m.ThreadTS, m.TS)}
}

// busiest returns the authors who wrote most, in order, and how much each wrote in all copies.
func (l *logSet) busiest() (users []string, counts map[string]int) {
	counts = map[string]int{}
	for _, line := range l.lines {
		counts[line.User] += l.times
	}
	return slices.SortedFunc(maps.Keys(counts), func(a, b string) int { return cmp.Or(counts[b]-counts[a], cmp.Compare(a, b)) }), counts
}
