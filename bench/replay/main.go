// Command replay sends a chat log through a Dunlin server while killing it, and
// checks that nothing was lost, doubled, reordered or altered.
//
//	go run ./replay -bin PATH_TO_DUNLIN [-cluster] LOG.jsonl[.gz]
//
// With -cluster, the channels are spread over a local cluster's regions and the devices
// over its edges, and it is the cores that are killed, in turn.
//
// Each line of the log is a JSON object with the strings channel, user and text. It may
// have a number n, by which a later line's reply_to makes that a reply in its thread.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"math"
	"time"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
)

// A cluster's commits are slower, so it takes more channels at once to keep it busy.
const embeddedChannels, clusterChannels = 16, 256

// settings are the command's flags.
type settings struct {
	options  target.Options
	kills    int
	parallel int
	linger   int
	timeout  time.Duration
}

func main() { command.Main("replay", run) }

func run(ctx context.Context, args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("replay", flag.ExitOnError)
	s.options.Register(flags)
	flags.BoolVar(&s.options.Cluster, "cluster", false, "replay across a local cluster, not an embedded server")
	flags.IntVar(&s.kills, "kills", 5, "how many times to kill the server, or a core")
	flags.IntVar(&s.parallel, "channels", 0, fmt.Sprintf("how many channels to replay at once (default %d, or %d with -cluster)", embeddedChannels, clusterChannels))
	flags.IntVar(&s.linger, "linger", 100, "an author stays connected if their next line is within this many `lines`")
	flags.DurationVar(&s.timeout, "timeout", time.Minute, "how long any one step may take")
	head := flags.Int("head", 0, "replay only the first `lines` of each channel; 0 is all")
	checkOnly := flags.Bool("check", false, "only read the log and print a summary")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "usage: replay -bin PATH_TO_DUNLIN [flags] LOG.jsonl[.gz]")
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // it exits on an error
	switch {
	case flags.NArg() != 1:
		return errors.New("name one log, after the flags; see -help")
	case s.kills < 0 || s.linger < 0 || *head < 0 || s.parallel < 0 || s.timeout <= 0:
		return errors.New("-timeout must be above zero, and no flag below it")
	case s.parallel == 0 && s.options.Cluster:
		s.parallel = clusterChannels
	case s.parallel == 0:
		s.parallel = embeddedChannels
	}

	log, err := openLog(flags.Arg(0), cmp.Or(*head, math.MaxInt))
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "log:        ", log.summary())
	if *checkOnly {
		return nil
	}
	return replayLog(ctx, log, s, out)
}
