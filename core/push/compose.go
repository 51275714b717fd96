package push

import (
	"context"
	"fmt"
	"strings"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/push/provider"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	// maxNamed bounds the mentions whose names are looked up. The rest stay as written.
	maxNamed = 8
	// noText is the body of a push that leaves the text out, or of a message that has none.
	noText = "New message"
)

// extras is what a push holds beside its message.
type extras struct {
	badge, channelBadge uint64
	// names has the author's, and some of those of the users mentioned.
	names map[string]string
}

func (s *Service) gather(ctx context.Context, user people.ID, j job, message *store.Event) (e extras, _ error) {
	b, err := s.badges.get(ctx, user, j.Due)
	if err != nil {
		return e, err
	}
	e.badge, e.channelBadge = b.total, b.byChannel[j.ChannelID]
	e.names = make(map[string]string)
	for _, named := range append([]string{message.UserId}, message.UserIds[:min(len(message.UserIds), maxNamed)]...) {
		if e.names[named], err = s.People.DisplayName(ctx, people.ID{Workspace: user.Workspace, User: named}); err != nil {
			break
		}
	}
	return e, err
}

// compose returns the push of a message for the view's member.
func (e extras) compose(view *channel.View, message *store.Event, showText bool) *protocol.Push {
	title := e.names[message.UserId]
	switch kind := channel.KindOf(view.Info); {
	case view.Info.Name == "" || kind == protocol.KindDM:
	case kind == protocol.KindGroup:
		title += " in " + view.Info.Name
	default:
		title += " in #" + view.Info.Name
	}
	body := noText
	switch {
	case showText && message.Text != "":
		body = e.readable(message.Text)
	case showText && len(message.Files) > 0:
		body = message.Files[0].Name
	}
	return &protocol.Push{Title: fmt.Sprintf("%.*s", provider.MaxTitleChars, title), Body: body, Badge: e.badge, Data: protocol.PushedMessage{
		Workspace: view.ID.Workspace, RecipientID: view.Member.UserId, ChannelID: view.ID.ID,
		TS: protocol.TS(message.Ts), ThreadTS: protocol.TS(message.ThreadTs), UserID: message.UserId, ChannelBadge: e.channelBadge,
	}}
}

// readable writes mentions as people do, since a device shows a push as it comes.
func (e extras) readable(text string) string {
	pairs := []string{protocol.MentionChannel, "@channel", protocol.MentionHere, "@here"}
	for user, name := range e.names {
		pairs = append(pairs, "<@"+user+">", "@"+name)
	}
	return strings.NewReplacer(pairs...).Replace(text)
}
