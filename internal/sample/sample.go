// Package sample puts a short conversation, marked as a sample, in a new workspace.
package sample

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

const (
	channelID = "sample"
	robin     = "sample-robin"
	wren      = "sample-wren"
	// reader stands in a text for a mention of whom the sample is for.
	reader = "@reader"
)

type line struct {
	user, text string
	// reply puts it in the thread of the last line that is not one.
	reply, pinned bool
	reaction      string
}

var conversation = []line{
	{user: robin, pinned: true, text: "This is a **sample conversation**: Wren and I are not real. Delete the channel whenever you like."},
	{user: wren, reaction: "👋", text: "Welcome, " + reader + ". To bring someone in, send them the link that this prints:\n```\ndunlin token carol --link\n```"},
	{user: robin, text: "What happens to a message that I write on a train, with no signal?"},
	{user: wren, reply: true, text: "It waits in your browser, even through a reload, and is sent once when you are back."},
	{user: robin, reply: true, reaction: "👍", text: "I'll stop the server and see."},
	{user: wren, reaction: "🎉", text: "Some things to try:\n- point at a message to *react*, reply in a thread or pin it\n- drop or paste a picture here\n- search for `train`"},
}

// Server answers a REST call whose caller is already known.
type Server func(w http.ResponseWriter, r *http.Request, caller protocol.Bearer)

type transport struct {
	serve  Server
	caller protocol.Identity
}

func (t transport) RoundTrip(r *http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	t.serve(answer, r, protocol.Bearer{Identity: t.caller, IssuedAt: time.Now().Unix()})
	return answer.Result(), nil
}

// Fill adds the sample for an admin, unless their workspace has a public channel or has
// had the sample before.
func Fill(ctx context.Context, serve Server, admin protocol.Identity) error {
	var failure error
	as := func(user string) *dunlin.Client {
		caller := protocol.Identity{Workspace: admin.Workspace, User: user, Role: admin.Role}
		client, err := dunlin.New(dunlin.Config{URL: "http://in-process", HTTPClient: &http.Client{Transport: transport{serve, caller}}})
		failure = errors.Join(failure, err)
		return client
	}
	clients := map[string]*dunlin.Client{robin: as(robin), wren: as(wren)}
	if failure != nil {
		return failure
	}
	for _, err := range clients[robin].PublicChannels(ctx, "") {
		return err
	}
	_, err := clients[robin].CreateChannel(ctx, protocol.CreateChannelRequest{
		Kind: protocol.KindPublic, ID: channelID, Name: "sample", Members: []string{admin.User, robin, wren},
		Topic: "A sample conversation between people who are not real",
	})
	if protocol.HasCode(err, protocol.CodeConflict) {
		return nil
	}
	for user, name := range map[string]string{robin: "Robin (sample)", wren: "Wren (sample)"} {
		if err == nil {
			_, err = clients[user].SetProfile(ctx, user, protocol.Profile{Name: name})
		}
	}
	if err != nil {
		return err
	}
	return converse(ctx, clients, admin.User)
}

func converse(ctx context.Context, clients map[string]*dunlin.Client, readerID string) error {
	var root protocol.TS
	for _, line := range conversation {
		request := protocol.SendRequest{ChannelID: channelID, Text: strings.ReplaceAll(line.text, reader, "<@"+readerID+">")}
		if line.reply {
			request.ThreadTS = root
		}
		sent, err := clients[line.user].Send(ctx, request)
		if !line.reply {
			root = sent.TS
		}
		other := clients[map[string]string{robin: wren, wren: robin}[line.user]]
		if err == nil && line.reaction != "" {
			_, err = other.React(ctx, sent.Ref(), line.reaction)
		}
		if err == nil && line.pinned {
			_, err = other.Pin(ctx, sent.Ref())
		}
		if err != nil {
			return err
		}
	}
	return nil
}
