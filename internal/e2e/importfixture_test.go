package e2e

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// slackExport has one of each thing, in a wrapping folder. Its first messages leave no
// microsecond between them.
var slackExport = slacktest.Files{
	"__MACOSX/Acme/._channels.json": "junk",
	"Acme/integration_logs.json":    "[]",
	"Acme/users.json":               `[{"id":"U1","name":"ann","profile":{"real_name":"Ann A","email":"ann@example.com"}},{"id":"U2","name":"ben"}]`,
	"Acme/channels.json":            `[{"id":"C1","name":"caf\u00e9","created":"1600000005","creator":"U1","members":["U1","U2","U9"],"topic":{"value":"tea &amp; cake"}}]`,
	"Acme/groups.json":              `[{"id":"G1","name":"secret","created":1500000000,"creator":"U1","members":["U1"],"is_archived":true}]`,
	"Acme/dms.json":                 `[{"id":"D1","members":["U1","U2"]},{"id":"D2","members":["U1","U1"]}]`,
	"Acme/mpims.json":               `[{"id":"G2","name":"mpdm-ann--ben-1","members":["U1","U2","U9"]}]`,
	"Acme/cafe\u0301/2020-09-13.json": `[
		{"ts":"1600000000.000002","user":"U2","subtype":"channel_join","text":"<@U2|ben> joined"},
		{"ts":"1600000000.000001","user":"U1","text":"root &lt;b&gt; &amp;amp; <@U2> <!channel>","thread_ts":"1600000000.000001","pinned_to":["C1"],
			"edited":{"ts":"1600000050.000000"},"reactions":[{"name":"tada","users":["U2","UGONE"],"count":2}]},
		{"ts":"1600000000.000003","subtype":"novel","bot_id":"B1","username":"Deploys","text":"","attachments":[{"fallback":"built"}],"reactions":{}},
		{"ts":"1600000000.000004","user":"U2","text":"orphan","thread_ts":"1500000000.000000"},
		{"text":"no ts"}]`,
	"Acme/cafe\u0301/2020-09-14.json": `[
		{"ts":"1600090000.000000","user":"U2","text":"reply","thread_ts":"1600000000.000001"},
		{"ts":"1600000100.000000","user":"U9","text":"misfiled","files":[{"id":"F1","name":"a.txt"},{"id":"F2","mode":"tombstone"}]}]`,
	"Acme/__uploads/F1/a.txt": "bytes of a",
	"Acme/secret/2020-09-13.json": `[
		{"ts":"1600000001.000000","user":"U2","subtype":"group_join","text":"in"},
		{"ts":"1600000002.000000","user":"U1","text":"hush"},
		{"ts":"1600000003.000000","user":"U2","subtype":"group_leave","text":"out"}]`,
	"Acme/D1/2020-09-13.json":              `[{"ts":"1600000001.000000","user":"U1","text":"hi <@U2>"},{"ts":"1600000001.000000","user":"U2","text":"same ts"}]`,
	"Acme/D2/2020-09-13.json":              `[{"ts":"1600000001.000000","user":"U1","text":"note to self"}]`,
	"Acme/mpdm-ann--ben-1/2020-09-13.json": `[{"ts":"1600000001.000000","user":"U9","text":"all three"}]`,
}

// importPoll keeps the asking from slowing a long import.
const importPoll = 20 * time.Millisecond

const slackRootTS protocol.TS = 1600000000_000001

func (s *server) startImport(archive []byte, options dunlin.ImportOptions) string {
	s.t.Helper()
	return must(s.admin().ImportSlack(bounded(s.t), bytes.NewReader(archive), options))(s.t).ID
}

func (u *user) awaitImport(id string) (ended protocol.Import) {
	u.t.Helper()
	for ended.State = protocol.JobQueued; ended.State.Active(); {
		reached := ended.Progress
		eventually(u.t, fmt.Sprintf("the import gets past %+v", reached), func() bool {
			time.Sleep(importPoll)
			ended = must(u.Import(bounded(u.t), id))(u.t)
			return !ended.State.Active() || ended.Progress != reached
		})
	}
	return ended
}

func (s *server) importSlack(archive []byte, options dunlin.ImportOptions) *protocol.ImportReport {
	s.t.Helper()
	ended := s.admin().awaitImport(s.startImport(archive, options))
	if ended.State != protocol.JobDone {
		s.t.Fatalf("the import is %s: %v", ended.State, ended.Error)
	}
	return ended.Report
}

// wantImported compares a report's counts that are not zero, and its reasons.
func wantImported(t *testing.T, r *protocol.ImportReport, want string) {
	t.Helper()
	var got []string
	for name, count := range map[string]int64{
		"channels": r.Channels, "private": r.PrivateChannels, "dms": r.DMs, "groups": r.Groups, "members": r.Members, "users": r.Users, "messages": r.Messages,
		"replies": r.Replies, "edits": r.Edits, "reactions": r.Reactions, "pins": r.Pins, "files": r.Files, "already": r.AlreadyImported,
	} {
		if count != 0 {
			got = append(got, fmt.Sprint(name, "=", count))
		}
	}
	for _, note := range slices.Concat(r.Skipped, r.Adjusted) {
		got = append(got, fmt.Sprint(note.Reason, "=", note.Count))
	}
	if slices.Sort(got); !slices.Equal(got, slices.Sorted(strings.FieldsSeq(want))) {
		t.Errorf("the report has %s\nwant %s", got, want)
	}
}

// wantCorpusChannel reads an imported channel's whole log.
func (u *user) wantCorpusChannel(c slacktest.Channel) {
	u.t.Helper()
	var got []slacktest.Message
	for _, event := range u.log(c.ID) {
		if event.Type == protocol.TypeMessage {
			got = append(got, slacktest.Message{User: event.UserID, Text: event.Text, TS: event.TS, ThreadTS: event.ThreadTS})
		}
	}
	if !slices.Equal(got, c.Messages) {
		u.t.Fatalf("%s has %d messages that are not the export's %d", c.ID, len(got), len(c.Messages))
	}
}

func (u *user) wantNothingUnread() {
	u.t.Helper()
	for _, c := range collect(u.t, u.Channels(bounded(u.t))) {
		if c.UnreadCount+c.MentionCount != 0 {
			u.t.Errorf("%s has %d unread and %d mentions in %s", u.id, c.UnreadCount, c.MentionCount, c.ID)
		}
	}
}
