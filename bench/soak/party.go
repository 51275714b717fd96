package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"syscall"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/bench/internal/command"
	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// A party is some users who have never been seen before, in a process of their own. Half
// of them say goodbye. Then the process kills itself, which is how the others drop: a
// WebSocket with no close frame, and WebTransport with no word at all.
const (
	partyArgument = "party"
	partySize     = 20
	// Each user acts so many times, with a pause of up to longestPause before each.
	actsPerVisit, longestPause = 5, 4 * time.Second
	partyTimeout               = 2 * time.Minute
	// lobby is the one channel that lasts. Only a party's first few users join it, since a
	// channel's members change one at a time.
	lobby, inLobby = "lobby", 2
)

// invitation is what a party's process is told.
type invitation struct {
	URL, ChannelID string
	Users, Tokens  []string
}

// hostParties starts one after each pause, and returns how many users came once all have gone.
func hostParties(ctx context.Context, server *target.Target, length, pause time.Duration) (users int, _ error) {
	backend, err := server.Client("backend", protocol.RoleServer, 0)
	if err == nil {
		_, err = backend.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPublic, ID: lobby, Name: lobby})
	}
	if err != nil {
		return 0, err
	}
	parties, ctx := errgroup.WithContext(ctx)
	for number, end := 0, time.Now().Add(length); time.Now().Before(end) && command.Sleep(ctx, pause) == nil; number++ {
		users += partySize
		parties.Go(func() error {
			if err := hostParty(ctx, server, backend, number); err != nil {
				return fmt.Errorf("party %d: %w", number, err)
			}
			return nil
		})
	}
	return users, parties.Wait()
}

func hostParty(ctx context.Context, server *target.Target, backend *dunlin.Client, number int) error {
	ctx, cancel := context.WithTimeout(ctx, partyTimeout)
	defer cancel()
	party := invitation{URL: server.Edges[0], ChannelID: fmt.Sprint("party-", number)}
	for i := range partySize {
		user := fmt.Sprintf("guest-%d-%d", number, i)
		token, err := server.Token(user)
		if err != nil {
			return err
		}
		party.Users, party.Tokens = append(party.Users, user), append(party.Tokens, token)
	}
	if _, err := backend.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindPrivate, ID: party.ChannelID, Members: party.Users}); err != nil {
		return err
	}
	if _, err := backend.AddMembers(ctx, lobby, party.Users[:inLobby]...); err != nil {
		return err
	}
	if err := party.runProcess(ctx); err != nil {
		return err
	}
	return command.Each(ctx, inLobby, 1, func(ctx context.Context, i int) error {
		_, err := backend.RemoveMember(ctx, lobby, party.Users[i])
		return err
	})
}

func (party invitation) runProcess(ctx context.Context) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	encoded, err := protocol.Marshal(party)
	if err != nil {
		return err
	}
	process := exec.CommandContext(ctx, self, partyArgument)
	process.Stdin = bytes.NewReader(encoded)
	// One that is late shows what it was waiting for.
	process.Cancel = func() error { return process.Process.Signal(syscall.SIGQUIT) }
	printed, err := process.CombinedOutput()
	if ctx.Err() != nil || !bytes.HasSuffix(printed, []byte(lastWords)) {
		return fmt.Errorf("%w: %.50000s", errors.Join(ctx.Err(), err), printed)
	}
	return nil
}

// lastWords tell a party that ended itself from one that failed.
const lastWords = "the party is over"

// holdParty returns only if it fails.
func holdParty(ctx context.Context, in io.Reader) error {
	var party invitation
	encoded, err := io.ReadAll(in)
	if err = errors.Join(err, protocol.Unmarshal(encoded, &party)); err != nil {
		return err
	}
	if err := command.Each(ctx, partySize, partySize, party.visit); err != nil {
		return err
	}
	fmt.Print(lastWords)
	self, err := os.FindProcess(os.Getpid())
	if err != nil {
		return err
	}
	return self.Kill()
}

// visit is one user's stay. Their number picks the transport, and the way of leaving.
func (party invitation) visit(ctx context.Context, i int) error {
	client, err := dunlin.New(dunlin.Config{URL: party.URL, Token: party.Tokens[i]})
	if err != nil {
		return err
	}
	conn, err := client.Connect(ctx, dunlin.Options{Transport: []dunlin.Transport{dunlin.WebSocket, dunlin.WebTransport}[i%2], Device: "phone"})
	if err != nil {
		return err
	}
	if i%4 < 2 {
		defer conn.Close()
	}
	err = conn.Watch(party.Users...)
	for act := 0; act < actsPerVisit && err == nil; act++ {
		if err = command.Sleep(ctx, rand.N(longestPause)); err == nil {
			err = party.act(ctx, client, conn, i)
		}
	}
	return err
}

// act sends a message, and then sometimes does something else.
func (party invitation) act(ctx context.Context, client *dunlin.Client, conn *dunlin.Conn, i int) error {
	text := fmt.Sprint("word", rand.N(5000), " and word", rand.N(5000), " make a message of the usual length")
	if err := conn.Typing(party.ChannelID, 0); err != nil {
		return err
	}
	channelID := party.ChannelID
	if i < inLobby {
		channelID = lobby
	}
	sent, err := conn.Send(ctx, protocol.SendRequest{ChannelID: channelID, Text: text})
	if err != nil {
		return err
	}
	message := protocol.MessageRef{ChannelID: sent.ChannelID, TS: sent.TS}
	switch rand.N(20) {
	case 0:
		_, err = conn.Edit(ctx, message, protocol.EditRequest{Text: new(text + ", edited")})
	case 1:
		_, err = conn.React(ctx, message, "tada")
	case 2:
		_, err = conn.Delete(ctx, message)
	case 3:
		_, err = client.Send(ctx, protocol.SendRequest{ChannelID: party.ChannelID, Text: text})
	case 4:
		_, err = client.SearchPage(ctx, protocol.SearchRequest{Query: "usual"})
	case 5:
		var dm protocol.Channel
		if dm, err = client.CreateChannel(ctx, protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{party.Users[(i+1)%partySize]}}); err == nil {
			_, err = conn.Send(ctx, protocol.SendRequest{ChannelID: dm.ID, Text: text})
		}
	case 6:
		for _, err = range client.Messages(ctx, party.ChannelID, dunlin.MessageQuery{}) {
			if err != nil {
				break
			}
		}
	default:
		err = conn.MarkRead(sent.ChannelID, sent.Seq)
	}
	return err
}
