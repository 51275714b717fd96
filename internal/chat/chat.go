// Package chat is the terminal client: a full screen for people, and plain lines
// for pipes.
//
// Invariant: whatever another user wrote, be it text, a name or an id, passes
// through [Sanitize] or [FormatJSON] before it is printed.
package chat

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	tea "charm.land/bubbletea/v2"
	"golang.org/x/term"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	// requestTimeout bounds each wait for the server that a person sits through.
	requestTimeout = 15 * time.Second
	// farewellTimeout bounds the wait for the last acks on the way out.
	farewellTimeout = 2 * time.Second
)

// Options say whose chat to run, and where.
type Options struct {
	Client *dunlin.Client
	// Channel is the id of the channel to open, if any. A public one is joined.
	Channel string
	// Transport is [dunlin.Auto] by default.
	Transport dunlin.Transport
	In        io.Reader
	Out       io.Writer
	// JSON asks for plain lines, each a message as JSON, even on a terminal.
	JSON bool
}

// liveConn is what the client needs of a [dunlin.Conn].
type liveConn interface {
	Next(ctx context.Context) (dunlin.Update, error)
	Enqueue(req protocol.SendRequest) (*dunlin.Pending, error)
	MarkRead(channelID string, seq uint64) error
	MarkDelivered(channelID string, seq uint64) error
	Typing(channelID string, threadTS protocol.TS) error
}

// Run chats until the user quits or ctx ends, neither of which is an error.
//
// If In and Out are both terminals it takes the whole screen. Otherwise it sends
// each line of In to Channel and prints each new message, until In has ended and
// all its lines are stored.
func Run(ctx context.Context, options Options) error {
	err := run(ctx, options)
	if ctx.Err() != nil {
		return nil //nolint:nilerr // an interrupt is how a chat usually ends
	}
	return err
}

func run(ctx context.Context, options Options) error {
	setup, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// A wrong URL or token fails at once here, where Connect would keep trying.
	if _, err := options.Client.ChannelPage(setup, dunlin.Page{Limit: 1}); err != nil {
		return err
	}
	conn, err := options.Client.Connect(setup, dunlin.Options{Transport: options.Transport, Device: "terminal"})
	if err != nil {
		return fmt.Errorf("connect: %w", err)
	}
	defer conn.Close()
	if options.Channel != "" {
		if _, err := enter(setup, options.Client, options.Channel, conn.UserID()); err != nil {
			return err
		}
	}
	if options.JSON || !IsTerminal(options.In) || !IsTerminal(options.Out) {
		return runLines(ctx, conn, options)
	}
	// The list is read after connecting, so no message falls between the two.
	channels, err := listChannels(setup, options.Client)
	if err != nil {
		return err
	}
	return runScreen(ctx, conn, channels, options)
}

func runScreen(ctx context.Context, conn *dunlin.Conn, channels []protocol.Channel, options Options) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	m := newModel(ctx, options.Client, conn, conn.UserID())
	m.setChannels(channels, options.Channel)
	_, err := tea.NewProgram(m, tea.WithContext(ctx), tea.WithInput(options.In), tea.WithOutput(options.Out)).Run()
	if err != nil && !errors.Is(err, tea.ErrInterrupted) {
		return err
	}
	if m.fatal != nil {
		return m.fatal
	}
	farewell, stop := context.WithTimeout(ctx, farewellTimeout)
	defer stop()
	_ = conn.Flush(farewell) // what matters of a failure is counted below
	if unsent := m.unsent(); unsent > 0 {
		return fmt.Errorf("the server has not confirmed %d of your messages", unsent)
	}
	return nil
}

// IsTerminal reports whether a standard stream is one.
func IsTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// enter returns a channel, having joined it if the user was not a member.
func enter(ctx context.Context, client *dunlin.Client, channelID, user string) (protocol.Channel, error) {
	channel, err := client.Channel(ctx, channelID)
	if err != nil || channel.JoinedSeq != 0 {
		return channel, err
	}
	if channel.Kind != protocol.KindPublic {
		return channel, fmt.Errorf("you are not a member of %s, and it is not public", channelID)
	}
	if _, err := client.AddMembers(ctx, channelID, user); err != nil {
		return channel, err
	}
	return client.Channel(ctx, channelID)
}

// listChannels makes do without missing regions, which the status line names.
func listChannels(ctx context.Context, client *dunlin.Client) ([]protocol.Channel, error) {
	var channels []protocol.Channel
	for channel, err := range client.Channels(ctx) {
		if _, partial := errors.AsType[*dunlin.MissingRegionsError](err); partial {
			break
		} else if err != nil {
			return nil, err
		}
		channels = append(channels, channel)
	}
	return channels, nil
}
