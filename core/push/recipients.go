package push

import (
	"context"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/people"
	"github.com/dunlin-im/dunlin/core/shard"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	eventsPerRead  = 256
	membersPerRead = 1000
	// parallelPlans bounds the channels of one workspace and shard that are read at once.
	parallelPlans = 8
)

// recipient is a user who has devices.
type recipient struct {
	people.ID
	routes []route
}

// plan queues a job for each device that some channels' events may concern, and raises
// each After as far as it gets. The rest of who is pushed is left to each attempt.
func (s *Service) plan(ctx context.Context, workspace string, all []job) error {
	tenant, err := s.Workspaces.Get(ctx, workspace)
	if err != nil {
		return err
	}
	ids := make([]string, len(all))
	for i := range all {
		if ids[i] = all[i].ChannelID; tenant.Record().PushSince == 0 {
			all[i].After = all[i].Seq
		}
	}
	views, err := s.Chat.Backend.Views(ctx, workspace, ids, channel.Query{WithMembers: true, MovedAfter: -1, Brief: true})
	if err != nil {
		return err
	}
	var planning errgroup.Group
	planning.SetLimit(parallelPlans)
	for i, view := range views {
		planning.Go(func() error {
			err := s.planIn(ctx, view, &all[i])
			if err == nil {
				all[i].After = all[i].Seq
			}
			return err
		})
	}
	return planning.Wait()
}

func (s *Service) planIn(ctx context.Context, brief *channel.View, events *job) (err error) {
	if len(brief.Unreachable) > 0 {
		return channel.RegionsDown(brief.Unreachable...)
	}
	// One time for all these jobs lets them share a reading of the badge.
	due := protocol.TSOf(time.Now())
	var members []recipient
	id, toAll := brief.ID, channel.KindOf(brief.Info).SharesReceipts()
	if toAll {
		if members, err = s.away(ctx, id.Workspace, idsOf(brief.Members)); len(members) == 0 {
			return err
		}
	}
	// Cold events that are too old to push, as imported ones are, need no read that may fail.
	if cold := brief.Marks.GetCold().GetLast(); s.Chat.Now().Sub(protocol.TS(cold.GetTs()).Time()) >= maxAge {
		events.After = max(events.After, min(events.Seq, cold.GetSeq()))
	}
	for events.After < events.Seq {
		view, page, err := s.Chat.Replay(ctx, shard.Stretch{Channel: id, After: events.After, Through: events.Seq}, eventsPerRead)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, event := range page {
			if event.Type == protocol.TypeMessage && !event.Imported && s.Chat.Now().Sub(event.TS.Time()) < maxAge {
				if !toAll {
					if members, err = s.mentioned(ctx, view, &event); err != nil {
						return err
					}
				}
				s.enqueueFor(members, event.UserID, job{Shard: events.Shard, ChannelID: id.ID, Seq: event.Seq, TS: event.TS, Due: due})
			}
			events.After = event.Seq
		}
	}
	return nil
}

func (s *Service) enqueueFor(recipients []recipient, author string, j job) {
	for _, r := range recipients {
		for _, route := range r.routes {
			if r.User != author {
				s.enqueue(destination{r.ID, route}, j)
			}
		}
	}
}

func idsOf(members []*store.Member) []string {
	ids := make([]string, len(members))
	for i, member := range members {
		ids[i] = member.UserId
	}
	return ids
}

// callsChannel reports whether a message's mention of everyone is for those who are away too.
func callsChannel(message *store.Event) bool {
	return message.MentionsEveryone && strings.Contains(message.Text, protocol.MentionChannel)
}

// mentioned returns those whom a message in a channel calls, and who are away.
func (s *Service) mentioned(ctx context.Context, view *channel.View, event *protocol.Event) (all []recipient, _ error) {
	if !strings.Contains(event.Text, "<@") && !strings.Contains(event.Text, protocol.MentionChannel) {
		return nil, nil
	}
	// The stored message says which mentions are of members, and were allowed.
	message, err := s.current(ctx, view, event.Seq)
	if message == nil {
		return nil, err
	}
	if !callsChannel(message) {
		return s.away(ctx, view.ID.Workspace, message.UserIds)
	}
	for after := ""; ; {
		members, err := s.Chat.Backend.Members(ctx, view.ID, after, membersPerRead)
		if err != nil {
			return nil, err
		}
		some, err := s.away(ctx, view.ID.Workspace, idsOf(members))
		if all = append(all, some...); err != nil || len(members) < membersPerRead {
			return all, err
		}
		after = members[len(members)-1].UserId
	}
}

// away returns those of some users who have a device, and are not active on any.
func (s *Service) away(ctx context.Context, workspace string, users []string) ([]recipient, error) {
	found, err := s.withDevices(ctx, workspace, users)
	if len(found) == 0 || err != nil {
		return nil, err
	}
	users = make([]string, len(found))
	for i, r := range found {
		users[i] = r.User
	}
	online := s.online(ctx, workspace, users...)
	return slices.DeleteFunc(found, func(r recipient) bool { return online[r.User] }), nil
}

// online takes those for away of whom nothing can be learnt: a push too many is better than none.
func (s *Service) online(ctx context.Context, workspace string, users ...string) map[string]bool {
	online, _ := s.Presence.Online(ctx, workspace, users)
	return online
}
