package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/bench/internal/target"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// pages reads from anywhere in the log, so that a cache holds only its fair share.
func (l *logSet) pages(tier string) []route {
	return []route{
		{name: "history: up to 100 messages from anywhere, " + tier, call: func(ctx context.Context, _ int) error {
			at := l.anyMessage()
			page, err := l.historian.MessagePage(ctx, at.ChannelID, dunlin.MessageQuery{Latest: at.TS, Inclusive: true})
			return wantAll(int64(min(len(page.Messages), 1)), 1, err)
		}},
		{name: "any thread, " + tier, call: func(ctx context.Context, _ int) error {
			return errOf(l.historian.ReplyPage(ctx, l.anyMessage(), dunlin.Page{}))
		}},
	}
}

func (l *logSet) lookUps() []route {
	authors, _ := l.busiest()
	return []route{
		{name: "100 profiles", call: func(ctx context.Context, _ int) error {
			return errOf(l.historian.Users(ctx, authors[:min(100, len(authors))]...))
		}},
		{name: "browse all public channels", heavy: true, call: func(ctx context.Context, _ int) error {
			return wantCount(l.historian.PublicChannels(ctx, ""), len(l.imported))
		}},
		{name: "the storage report", heavy: true, call: func(ctx context.Context, _ int) error { return errOf(l.admin.Storage(ctx)) }},
		{name: "preview a retention that ends all", heavy: true, call: func(ctx context.Context, _ int) error {
			return errOf(l.admin.PreviewRetention(ctx, expiry()))
		}},
	}
}

// week fills the reader's channels with the log's texts while the reader is away.
func (l *logSet) week() []route {
	missed := weekMessages * l.times * usualChannels
	var last []protocol.MessageRef
	routes := []route{
		{name: "create 800 channels, 32 at a time", once: true, call: func(ctx context.Context, _ int) error { return l.createSmall(ctx) }},
		{name: fmt.Sprintf("send %d messages to them by one socket", missed), once: true, call: func(ctx context.Context, _ int) (err error) {
			t, ids := trial{Target: l.target}, slices.Sorted(maps.Keys(l.starts))
			if t.writer, err = t.dial(ctx, "writer"); err != nil { // which closes with the call
				return err
			}
			sent, err := t.sendEach(missed, func(i int) protocol.SendRequest {
				return protocol.SendRequest{ChannelID: ids[i%len(ids)], Text: l.lines[i%len(l.lines)].Text}
			})
			for _, one := range sent[max(0, len(sent)-len(ids)):] {
				last = append(last, one.Ref())
			}
			return err
		}},
		{
			name: "sync all of those after a week away", heavy: true, call: l.sync(l.starts, missed),
			prepare: func(ctx context.Context, i int) error {
				return errors.Join(l.target.AwaitHistory(ctx), l.awaitIndex(ctx, last), l.dial(ctx, i))
			},
		},
		{name: "the list of 800 channels", call: func(ctx context.Context, _ int) error { return wantCount(l.reader.Channels(ctx), l.channels) }},
	}
	if l.pageScript != "" {
		routes = append(routes, route{name: "start Chromium, and load the chat page with them", once: true, call: l.loadPage})
	}
	return routes
}

func (l *logSet) loadPage(ctx context.Context, _ int) error {
	token, err := l.target.Token("reader")
	if err != nil {
		return err
	}
	script := exec.CommandContext(ctx, "node", l.pageScript)
	script.Env, script.Stderr = append(os.Environ(), "DUNLIN_URL="+l.target.Edges[0], "DUNLIN_TOKEN="+token), os.Stderr
	printed, err := script.Output()
	l.detail = strings.TrimSpace(string(printed))
	return err
}

// changes are each of a message that the first of them sent.
func (l *logSet) changes() []route {
	var sent []protocol.MessageRef
	const channelID = "small-0"
	file := make([]byte, 1<<20)
	return []route{
		{name: "send by REST", call: func(ctx context.Context, i int) error {
			one, err := l.writer.Send(ctx, protocol.SendRequest{ChannelID: channelID, Text: l.lines[i%len(l.lines)].Text})
			sent = append(sent, one.Ref())
			return err
		}},
		{name: "reply", call: func(ctx context.Context, i int) error {
			return errOf(l.writer.Send(ctx, protocol.SendRequest{ChannelID: channelID, Text: "a reply", ThreadTS: sent[i].TS}))
		}},
		{name: "the list of followed threads", heavy: true, call: func(ctx context.Context, _ int) error { return wantCount(l.writer.Threads(ctx), len(sent)) }},
		{name: "edit", call: func(ctx context.Context, i int) error {
			return errOf(l.writer.Edit(ctx, sent[i], protocol.EditRequest{Text: new("an edit")}))
		}},
		{name: "react", call: func(ctx context.Context, i int) error { return errOf(l.writer.React(ctx, sent[i], "👍")) }},
		{name: "pin and unpin", call: func(ctx context.Context, i int) error {
			return errors.Join(errOf(l.writer.Pin(ctx, sent[i])), errOf(l.writer.Unpin(ctx, sent[i])))
		}},
		{name: "delete", call: func(ctx context.Context, i int) error { return errOf(l.writer.Delete(ctx, sent[i])) }},
		{name: "set a profile", call: func(ctx context.Context, i int) error {
			return errOf(l.writer.SetProfile(ctx, "writer", protocol.Profile{Name: fmt.Sprint("Writer ", i)}))
		}},
		{name: "upload 1 MiB", heavy: true, call: func(ctx context.Context, _ int) error {
			return errOf(l.writer.Upload(ctx, bytes.NewReader(file), dunlin.UploadOptions{Name: "zeros", Size: int64(len(file))}))
		}},
		{name: "place a hold on 1,000 users, and release it", heavy: true, call: func(ctx context.Context, _ int) error {
			hold := protocol.HoldRequest{Matter: "matter", Scope: protocol.Scope{Users: target.Users(protocol.MaxScopeItems)}}
			return errors.Join(errOf(l.counsel.CreateHold(ctx, hold)), errOf(l.counsel.ReleaseHold(ctx, hold.Matter)))
		}},
		{name: "a page of the audit log", call: func(ctx context.Context, _ int) error { return errOf(l.counsel.AuditPage(ctx, dunlin.AuditQuery{})) }},
	}
}

func (l *logSet) crowding() []route {
	return []route{
		{name: fmt.Sprintf("create a channel of %d members", l.members), once: true, call: func(ctx context.Context, _ int) error { return l.createCrowd(ctx, crowd) }},
		{name: "send to it", call: func(ctx context.Context, _ int) error { return errOf(l.writer.Send(ctx, message(crowd))) }},
		{name: "list its members", heavy: true, call: func(ctx context.Context, _ int) error { return wantCount(l.writer.Members(ctx, crowd), l.members+1) }},
		l.crash(crowd),
	}
}
