package main

import (
	"regexp"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestHistoryShowsMessagesAsTheyStand(t *testing.T) {
	inFreshFolder(t)
	url, _ := serve(t)
	client, err := dunlin.New(dunlin.Config{URL: url, Token: strings.TrimSpace(succeed(t, "", "token alice"))})
	check(t, err)
	dm, err := client.CreateChannel(t.Context(), protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"bob"}})
	check(t, err)
	say := func(text string, thread protocol.TS) protocol.MessageRef {
		sent, err := client.Send(t.Context(), protocol.SendRequest{ChannelID: dm.ID, Text: text, ThreadTS: thread})
		check(t, err)
		return protocol.MessageRef{ChannelID: dm.ID, TS: sent.TS}
	}
	root := say("lnuch?", 0)
	say("at noon", root.TS)
	_, err = client.Delete(t.Context(), say("regret", 0))
	check(t, err)
	say("bye", 0)
	_, err = client.Edit(t.Context(), root, protocol.EditRequest{Text: new("lunch?")})
	check(t, err)
	_, err = client.React(t.Context(), root, "👍")
	check(t, err)

	ts, times := root.TS.String(), regexp.MustCompile(`(?m)^\S+ \S+  `)
	first, reply, last := "alice (edited; 👍 1; 1 reply, --thread "+ts+"): lunch?\n", "alice (reply in "+ts+"): at noon\n", "alice: bye\n"
	for flags, want := range map[string]string{"": first + last, "--all": first + reply + last, "--thread " + ts: first + reply} {
		if got := times.ReplaceAllString(succeed(t, "", "history -u bob @alice "+flags), ""); got != want {
			t.Errorf("history %s printed %q, want %q", flags, got, want)
		}
	}
	wantFailure(t, "history -u bob @alice --thread soon", "--thread")
}
