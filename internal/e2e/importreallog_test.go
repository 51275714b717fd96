//go:build cluster

package e2e

import (
	"archive/zip"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/deploy/services"
	"github.com/dunlin-im/dunlin/deploy/services/servicestest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func TestRealLogIsImportedTieredAndReadBack(t *testing.T) {
	corpus, err := slacktest.ReadCorpus(os.Getenv("CHAT_LOG"))
	if err != nil {
		t.Fatalf("set CHAT_LOG to the absolute path of a JSON Lines chat log: %v", err)
	}
	var whole, archive bytes.Buffer
	check(t, corpus.WriteExport(&whole, 1))
	// Each profile is a conditional write, and on Cassandra the log's thousands would take most of the time.
	trimmed := zip.NewWriter(&archive)
	for _, entry := range must(zip.NewReader(bytes.NewReader(whole.Bytes()), int64(whole.Len())))(t).File {
		if entry.Name != "users.json" {
			check(t, trimmed.Copy(entry))
		}
	}
	check(t, trimmed.Close())
	t.Run("embedded", func(t *testing.T) { testCorpusGoesCold(t, newServer(t, embed), corpus, archive.Bytes()) })
	t.Run("cassandra", func(t *testing.T) {
		// The shared node's memory is taken up by other tests' keyspaces.
		deploy := clusterOnRealServers(t, servicestest.Cassandra(t, services.CassandraOptions{}).Addresses())
		testCorpusGoesCold(t, newServer(t, func(s *server) deployment {
			s.realServers = true
			return deploy(s)
		}), corpus, archive.Bytes())
	})
}

func testCorpusGoesCold(t *testing.T, s *server, corpus slacktest.Corpus, archive []byte) {
	total, channels, admin := int64(corpus.Messages()), slices.Collect(corpus.Channels(1)), s.admin()
	if report := s.importSlack(archive, dunlin.ImportOptions{}); report.Messages+report.Replies != total || len(report.Skipped)+len(report.Adjusted) > 0 {
		t.Fatalf("the import of %d messages gave %+v", total, report)
	}
	hot := s.hotBuckets(channels)
	if moved := s.tierNow().MovedMessages; moved != total || len(hot) < len(channels) {
		t.Fatalf("%d of %d messages were moved, from %d buckets", moved, total, len(hot))
	}
	for _, bucket := range hot {
		if left := must(s.stores[s.regions[0]].Events(bounded(t), bucket.channel, bucket.first, everyEvent))(t); len(left) > 0 {
			t.Fatalf("bucket %d of %s still has %d hot events", bucket.first, bucket.channel.ID, len(left))
		}
	}
	for _, c := range channels {
		admin.wantCorpusChannel(c)
	}
	s.member(channels[0].Members[0]).wantNothingUnread()
	if again := s.importSlack(archive, dunlin.ImportOptions{}); again.AlreadyImported != total || again.Messages+again.Replies+again.Members+again.Users != 0 {
		t.Errorf("a repeat after tiering gave %+v", again)
	}
	testLaterExportReachesColdHistory(t, s, channels[0])
	testDuckDBAgrees(t, s, channels)
	testRealSlackExports(t, s)
}

var everyEvent = store.Range{From: 1, Through: 1 << 62, Limit: 1 << 20, MaxBytes: 1 << 30}

type hotBucket struct {
	channel store.ChannelID
	first   uint64
}

// hotBuckets returns the buckets of some channels in which the store has events.
func (s *server) hotBuckets(channels []slacktest.Channel) (all []hotBucket) {
	from, ctx := s.stores[s.regions[0]], bounded(s.t)
	for _, c := range channels {
		id := store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: c.ID}
		for bucket := must(from.BucketOf(ctx, id, everyEvent.Through))(s.t); bucket != nil; bucket = must(from.BucketOf(ctx, id, bucket.FirstSeq-1))(s.t) {
			if len(must(from.Events(ctx, id, bucket.FirstSeq, everyEvent))(s.t)) > 0 {
				all = append(all, hotBucket{id, bucket.FirstSeq})
			}
		}
	}
	return all
}

// It leaves the channel with one message more and one less, an edit and a reaction, all cold.
func testLaterExportReachesColdHistory(t *testing.T, s *server, c slacktest.Channel) {
	tops := slices.DeleteFunc(slices.Clone(c.Messages), func(m slacktest.Message) bool { return m.ThreadTS != 0 })
	lone := tops[slices.IndexFunc(tops, func(m slacktest.Message) bool {
		return m != tops[0] && !slices.ContainsFunc(c.Messages, func(reply slacktest.Message) bool { return reply.ThreadTS == m.TS })
	})]
	must(s.admin().Delete(bounded(t), protocol.MessageRef{ChannelID: c.ID, TS: lone.TS}))(t)
	wantImported(t, s.importSlack(slacktest.Files{
		"channels.json": fmt.Sprintf(`[{"id":%q,"name":"c"}]`, c.ID),
		"c/2020-01-01.json": fmt.Sprintf(`[{"ts":"%s","text":"revised","edited":{"ts":"1600000000"},"reactions":[{"name":"tada","users":["U1"]}]},
			{"ts":"%s","text":"deleted"},{"ts":"1600000001","user":"U1","text":"late reply","thread_ts":"%[1]s"}]`, tops[0].TS, lone.TS),
	}.Zip(), dunlin.ImportOptions{}), "already=2 edits=1 reactions=1 replies=1 new_ts=1")
	s.stepClock(pastColdAfter)
	s.tierNow()
}

// testDuckDBAgrees runs the documented query on a copy of the files.
func testDuckDBAgrees(t *testing.T, s *server, channels []slacktest.Channel) {
	dir := s.copyColdFiles()
	page := string(must(os.ReadFile("../../docs/cold-format.md"))(t))
	_, documented, _ := strings.Cut(page, "```sql\n")
	documented, _, _ = strings.Cut(documented, "```")

	type count struct {
		ChannelID string `json:"channel_id"`
		Messages  int    `json:"messages"`
	}
	var want []count
	for _, c := range channels {
		want = append(want, count{c.ID, len(c.Messages)})
	}
	if got := servicestest.DuckDB[count](t, dir, documented); !slices.Equal(got, want) {
		t.Errorf("DuckDB counts %v, want %v", got, want)
	}

	type state struct {
		TS     int64  `json:"micros"`
		User   string `json:"user_id"`
		Text   string `json:"text"`
		Thread int64  `json:"thread"`
		Edited int64  `json:"edited"`
		Tadas  int    `json:"tadas"`
	}
	var states []state
	admin, id := s.admin(), channels[0].ID
	for _, m := range admin.history(id) {
		thread := []protocol.Message{m}
		if m.ReplyCount > 0 {
			thread = append(thread, collect(t, admin.Replies(bounded(t), protocol.MessageRef{ChannelID: id, TS: m.TS}))...)
		}
		for _, m := range thread {
			states = append(states, state{int64(m.TS), m.UserID, m.Text, int64(m.ThreadTS), int64(m.EditedTS), len(m.Reactions)})
		}
	}
	slices.SortFunc(states, func(a, b state) int { return cmp.Compare(a.TS, b.TS) })
	views := documented[:strings.LastIndex(documented, "\nSELECT")]
	got := servicestest.DuckDB[state](t, dir, views+`SELECT epoch_us(ts) AS micros, user_id, text, epoch_us(thread_ts) AS thread, epoch_us(edited_ts) AS edited,
		reactions['tada']::INTEGER AS tadas FROM messages WHERE channel_id = '`+id+`' ORDER BY seq`)
	if !slices.Equal(got, states) || got[0].Text != "revised" || got[0].Tadas != 1 {
		t.Errorf("DuckDB gives %d messages, from %+v, and the server %d, from %+v", len(got), got[:min(len(got), 1)], len(states), states[0])
	}
}

// copyColdFiles returns a folder that has the home region's files where a data folder would.
func (s *server) copyColdFiles() string {
	dir, objects, ctx := s.t.TempDir(), s.objectsIn(s.regions[0]), bounded(s.t)
	for year := 1970; year <= s.regionIn(s.regions[0]).Now().Year(); year++ {
		for object, err := range objects.List(ctx, fmt.Sprintf("history/v1/workspace=default/year=%d/", year)) {
			check(s.t, err)
			content, path := must(objects.Read(ctx, object.Key, 0, object.Size))(s.t), filepath.Join(dir, "dunlin-data/objects", object.Key)
			check(s.t, errors.Join(os.MkdirAll(filepath.Dir(path), 0o700), os.WriteFile(path, must(io.ReadAll(content))(s.t), 0o600), content.Close()))
		}
	}
	return dir
}

// testRealSlackExports imports each folder in slack, beside the chat log.
func testRealSlackExports(t *testing.T, s *server) {
	folders := must(filepath.Glob(filepath.Join(filepath.Dir(os.Getenv("CHAT_LOG")), "slack", "*", "channels.json")))(t)
	if len(folders) == 0 {
		t.Fatal("put real Slack exports, unpacked, in a folder named slack beside CHAT_LOG")
	}
	for _, list := range folders {
		folder, workspace := filepath.Dir(list), filepath.Base(filepath.Dir(list))
		var zipped bytes.Buffer
		archive := zip.NewWriter(&zipped)
		check(t, errors.Join(archive.AddFS(os.DirFS(folder)), archive.Close()))
		admin := s.as(protocol.Identity{Workspace: workspace, User: "root", Role: protocol.RoleAdmin})
		if ended := admin.awaitImport(must(admin.ImportSlack(bounded(t), &zipped, dunlin.ImportOptions{}))(t).ID); ended.State != protocol.JobDone {
			t.Fatalf("%s: %+v", workspace, ended)
		}
		var listed []struct {
			ID      string   `json:"id"`
			Name    string   `json:"name"`
			Members []string `json:"members"`
		}
		check(t, protocol.Unmarshal(must(os.ReadFile(list))(t), &listed))
		for _, c := range listed {
			want, got := map[protocol.TS]string{}, map[protocol.TS]string{}
			for _, day := range must(filepath.Glob(filepath.Join(folder, c.Name, "*.json")))(t) {
				var messages []slacktest.Message
				check(t, protocol.Unmarshal(must(os.ReadFile(day))(t), &messages))
				for _, m := range messages {
					want[m.TS] = regexp.MustCompile(`(<@\w+)\|\w+`).ReplaceAllString(m.Text, "$1")
				}
			}
			for _, m := range admin.history(c.ID) {
				got[m.TS] = m.Text
			}
			if members := collect(t, admin.Members(bounded(t), c.ID)); !maps.Equal(got, want) || len(members) != len(c.Members) {
				t.Errorf("%s of %s has %v and %d members, want %v and %d", c.Name, workspace, got, len(members), want, len(c.Members))
			}
		}
	}
}
