package chat

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"math"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// linesAhead bounds the lines that are read but not yet stored; then reading waits.
const linesAhead = 256

// inputLine is a line on its way to the server, or the fault that ended the input.
type inputLine struct {
	number  int
	pending *dunlin.Pending
	err     error
}

// runLines sends the lines of In as they are, with no commands, and prints the
// messages of Channel, or of every channel if none is named.
func runLines(ctx context.Context, conn *dunlin.Conn, options Options) error {
	group, whileInput := errgroup.WithContext(ctx)
	lines := make(chan inputLine, linesAhead)
	// Nobody waits for this goroutine, since a Read of In cannot be interrupted. It
	// ends with the next line, or with In.
	go readLines(whileInput, conn, options, lines)

	var lastSent uint64
	out := printer{conn: conn, options: options}
	group.Go(func() (err error) {
		lastSent, err = awaitLines(whileInput, lines)
		return err
	})
	group.Go(func() error { return out.printUntil(whileInput, math.MaxUint64) })
	if err := group.Wait(); !errors.Is(err, errInputDone) {
		return err
	}
	return out.printUntil(ctx, lastSent)
}

func readLines(ctx context.Context, conn *dunlin.Conn, options Options, lines chan<- inputLine) {
	defer close(lines)
	pass := func(line inputLine) bool {
		select {
		case lines <- line:
			return line.err == nil
		case <-ctx.Done():
			return false
		}
	}
	scanner := bufio.NewScanner(options.In)
	scanner.Buffer(nil, protocol.MaxFrameBytes)
	line := inputLine{number: 1}
	for ; scanner.Scan(); line.number++ {
		text := scanner.Text()
		if line.number == 1 {
			text = strings.TrimPrefix(text, "\ufeff")
		}
		switch {
		case strings.TrimSpace(text) == "":
			continue
		case options.Channel == "":
			line.err = errors.New("name the channel to send to")
		default:
			line.pending, line.err = conn.EnqueueWait(ctx, protocol.SendRequest{ChannelID: options.Channel, Text: text})
		}
		if !pass(line) {
			return
		}
	}
	if line.err = scanner.Err(); errors.Is(line.err, bufio.ErrTooLong) {
		line.err = fmt.Errorf("it is longer than the limit of %d characters", protocol.MaxTextChars)
	}
	if line.err != nil {
		pass(line)
	}
}

// errInputDone says that the input has ended and all its lines are stored.
var errInputDone = errors.New("the input has ended")

// awaitLines returns the seq of the last line, with errInputDone or the first fault.
func awaitLines(ctx context.Context, lines <-chan inputLine) (uint64, error) {
	var last protocol.Sent
	for {
		select {
		case <-ctx.Done():
			return 0, ctx.Err()
		case line, ok := <-lines:
			if !ok {
				return last.Seq, errInputDone
			}
			if line.err == nil {
				last, line.err = line.pending.Wait(ctx)
			}
			if line.err != nil {
				return 0, fmt.Errorf("line %d: %w", line.number, line.err)
			}
		}
	}
}

// printer writes messages, one a line.
type printer struct {
	conn    *dunlin.Conn
	options Options
	seen    uint64 // the seq of the last event
}

func (p *printer) printUntil(ctx context.Context, seq uint64) error {
	for p.seen < seq {
		update, err := p.conn.Next(ctx)
		if err != nil {
			return err
		}
		switch update := update.(type) {
		case dunlin.ChannelLost:
			if update.ChannelID == p.options.Channel {
				return fmt.Errorf("you are no longer a member of %s", update.ChannelID)
			}
		case dunlin.Reset:
			return errors.New("the server's history has gone back, as after a restore")
		case dunlin.Event:
			if err := p.print(&update.Event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *printer) print(event *protocol.Event) (err error) {
	if p.options.Channel != "" && event.ChannelID != p.options.Channel {
		return nil
	}
	p.seen = event.Seq
	var line string
	switch {
	case event.Type == protocol.TypeChannelDeleted && p.options.Channel != "":
		return fmt.Errorf("%s was deleted", event.ChannelID)
	case event.Type == protocol.TypeMessage && p.options.JSON:
		if line, err = FormatJSON(&event.Message); err != nil {
			return err
		}
	case p.options.JSON:
		return nil
	case event.Type == protocol.TypeMessage:
		line = FormatMessage(event.Message)
	case event.Type == protocol.TypeMessageEdited, event.Type == protocol.TypeMessageDeleted:
		// A line cannot be taken back, so another follows with the same time.
		changed := event.Message
		if changed.TS, changed.Deleted = event.MessageTS, event.Type == protocol.TypeMessageDeleted; !changed.Deleted {
			changed.EditedTS = event.TS
		}
		line = FormatMessage(changed)
	default:
		return nil
	}
	if p.options.Channel == "" && !p.options.JSON {
		line = "[" + Sanitize(event.ChannelID) + "] " + line
	}
	_, err = fmt.Fprintln(p.options.Out, line)
	return err
}
