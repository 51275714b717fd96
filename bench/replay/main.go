// Command replay sends a chat log through a Dunlin server while killing it, and
// checks that nothing was lost, doubled, reordered or altered.
//
//	go run ./replay -bin PATH_TO_DUNLIN LOG.jsonl[.gz]
//
// Each line of the log is a JSON object with the strings channel, user and text.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"
)

// settings are the command's flags.
type settings struct {
	binary   string
	kills    int
	parallel int
	linger   int
	timeout  time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "replay:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, args []string, out io.Writer) error {
	var s settings
	flags := flag.NewFlagSet("replay", flag.ExitOnError)
	flags.StringVar(&s.binary, "bin", "", "the dunlin `binary` to test")
	flags.IntVar(&s.kills, "kills", 5, "how many times to kill the server")
	flags.IntVar(&s.parallel, "channels", 16, "how many channels to replay at once")
	flags.IntVar(&s.linger, "linger", 100, "an author stays connected if their next line is within this many `lines`")
	flags.DurationVar(&s.timeout, "timeout", time.Minute, "how long any one step may take")
	checkOnly := flags.Bool("check", false, "only read the log and print a summary")
	flags.Usage = func() {
		fmt.Fprintln(flags.Output(), "usage: replay -bin PATH_TO_DUNLIN [flags] LOG.jsonl[.gz]")
		flags.PrintDefaults()
	}
	_ = flags.Parse(args) // it exits on an error
	switch {
	case flags.NArg() != 1:
		return errors.New("name one log, after the flags; see -help")
	case s.binary == "" && !*checkOnly:
		return errors.New("-bin must name the dunlin binary")
	case s.kills < 0 || s.linger < 0 || s.parallel < 1 || s.timeout <= 0:
		return errors.New("-channels and -timeout must be above zero, and no flag below it")
	}

	log, err := openLog(flags.Arg(0))
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "log:        ", log.summary())
	if *checkOnly {
		return nil
	}
	return replayLog(ctx, log, s, out)
}
