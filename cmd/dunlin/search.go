package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/internal/chat"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

type searchCommand struct {
	Query    []string `arg:"" help:"Words, \"phrases\", -excluded, prefix*, from:USER, in:CHANNEL, before:DATE, after:DATE, on:DATE, has:file, is:thread."`
	Limit    int      `short:"n" default:"20" env:"-" help:"How many messages to print."`
	Newest   bool     `env:"-" help:"Put the newest first, not the most relevant."`
	TimeZone string   `env:"-" placeholder:"ZONE" help:"Where days begin, such as Europe/Paris. By default, this machine's offset from UTC."`
	clientFlags
}

var (
	dashedWord   = regexp.MustCompile(`^-[^-\d].`)
	gluedToShort = regexp.MustCompile(`^-(n\d+$|[nu]=)`)
)

// keepExcludedWords puts a space before each excluded word of a search, which the query ignores.
// The parser would take it for short flags: -urgent would search as the user "rgent".
func keepExcludedWords(args []string) []string {
	if args[0] != "search" {
		return args
	}
	kept := slices.Clone(args)
	for i, arg := range kept {
		if dashedWord.MatchString(arg) && !gluedToShort.MatchString(arg) {
			kept[i] = " " + arg
		}
	}
	return kept
}

func (c *searchCommand) Help() string {
	return `Quote the whole query if it has a phrase: dunlin search '"disk full" -test'.

Messages are printed one a line; with --json, each line is a JSON object. The total goes to standard error.`
}

func (c *searchCommand) Run(ctx context.Context, streams console) error {
	if c.Limit < 1 {
		return errors.New("--limit must be at least 1")
	}
	client, err := c.client()
	if err != nil {
		return err
	}
	request := protocol.SearchRequest{Query: strings.Join(c.Query, " "), TimeZone: cmp.Or(c.TimeZone, time.Now().Format("-07:00"))}
	if c.Newest {
		request.Sort = protocol.ByNewest
	}
	for printed := 0; ; {
		request.Limit = min(c.Limit-printed, protocol.MaxPageItems)
		page, err := bounded(ctx, func(ctx context.Context) (protocol.SearchPage, error) { return client.SearchPage(ctx, request) })
		if err != nil {
			return err
		}
		for _, hit := range page.Messages {
			if err := c.print(streams, hit); err != nil {
				return err
			}
		}
		if len(page.MissingRegions) > 0 {
			return &dunlin.MissingRegionsError{Regions: page.MissingRegions}
		}
		if printed += len(page.Messages); printed == c.Limit || !page.HasMore {
			fmt.Fprintf(streams.err, "%d of %d found.\n", printed, page.Total)
			if page.Shortened {
				fmt.Fprintln(streams.err, "The query is long, so only its start was used.")
			}
			if page.Incomplete {
				fmt.Fprintln(streams.err, "The index is still being built, so older messages may be missing.")
			}
			return nil
		}
		request.Cursor = page.NextCursor
	}
}

// bounded makes one call within commandTimeout.
func bounded[T any](ctx context.Context, call func(context.Context) (T, error)) (T, error) {
	ctx, cancel := context.WithTimeout(ctx, commandTimeout)
	defer cancel()
	return call(ctx)
}

func (c *searchCommand) print(streams console, hit protocol.SearchHit) error {
	if c.JSON {
		return printJSON(streams, hit)
	}
	where := hit.ChannelID
	if hit.ChannelName != "" {
		where = "#" + chat.Sanitize(hit.ChannelName)
	}
	_, err := fmt.Fprintf(streams.out, "%s  %s\n", where, chat.FormatMessage(hit.Message))
	return err
}
