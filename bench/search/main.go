// Command search measures embedded search on a chat log, and prints Markdown tables.
//
//	go run ./search -bin PATH_TO_DUNLIN [-times 10] [-only index|serve] LOG
//
// "index" compares the engine with Bleve's default mapping, in this process. "serve"
// sends the log to a server with search off and to one with it on, as fast as they take
// it; on the second it then times queries, and how soon a message can be found.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"slices"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/core/search/searchtest"
)

func main() { command.Main("search", run) }

type plan struct {
	target.Options
	lines                  []searchtest.Line
	queries, rate, seconds int
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var p plan
	flags := flag.NewFlagSet("search", flag.ExitOnError)
	p.Register(flags)
	times := flags.Int("times", 1, "use the log so many times over")
	head := flags.Int("head", 0, "use only so many of the log's messages")
	only := flags.String("only", "", "run one part: index or serve")
	flags.IntVar(&p.queries, "queries", 1000, "how many generated queries to time")
	flags.IntVar(&p.rate, "rate", 1000, "messages a second, while timing how soon one is found")
	flags.IntVar(&p.seconds, "seconds", 20, "how long to send at that rate")
	_ = flags.Parse(args) // it exits on an error
	if flags.NArg() != 1 || min(*times, p.queries, p.rate, p.seconds) < 1 || !slices.Contains([]string{"", "index", "serve"}, *only) {
		return errors.New("give flags and then a JSON Lines chat log; numbers must be above zero, and -only index or serve")
	}
	lines, err := searchtest.ReadLog(flags.Arg(0))
	if err != nil {
		return err
	}
	if *head > 0 {
		lines = lines[:min(*head, len(lines))]
	}
	p.lines = slices.Repeat(lines, *times)
	fmt.Fprintf(out, "%d messages.\n", len(p.lines))
	if *only != "serve" {
		if err := compareIndexing(ctx, p.lines, out); err != nil {
			return err
		}
	}
	if *only != "index" {
		return measureServers(ctx, p, out)
	}
	return nil
}
