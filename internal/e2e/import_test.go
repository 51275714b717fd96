package e2e

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core"
	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/push/pushtest"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	toMocks := func(*server) func(string, *core.Config) {
		return func(_ string, config *core.Config) {
			config.Imports.Rule, config.Webhooks.Rule = mocksOnly, mocksOnly
			config.Push = core.PushConfig{WebPushContact: "mailto:ops@example.com", WebPushRule: mocksOnly}
		}
	}
	features = append(features,
		feature{"SlackImport", toMocks, func(t *testing.T, s *server) {
			for _, step := range []func(*testing.T, *server){
				testFirstImport, testLaterImport, testImportIsQuiet, testImportCollisions, testImportDownloads,
				testImportDropsWhoeverLeft, testImportOfChannelGonePrivate,
			} {
				step(t, s)
			}
		}},
		fileFeature("SlackImportResumesAndTidies", testImportResumesAndTidies),
	)
}

func testFirstImport(t *testing.T, s *server) {
	ann, ben := s.member("ann"), s.member("U2")
	options := dunlin.ImportOptions{UserMap: []byte("Slack user;Dunlin ID\r\nANN@example.com;ann\r\n")}
	const notes = " other_file=1 no_ts=1 file_unavailable=1"
	wantImported(t, s.importSlack(slackExport.Zip(), options),
		"channels=1 private=1 dms=1 groups=2 members=10 users=3 messages=12 replies=1 reactions=2 pins=1 files=1 root_missing=1 new_ts=1 other_kind=1"+notes)

	ben.wantHistory("C1", "root <b> &amp; <@U2> <!channel>", "<@U2> joined", "built", "orphan", "misfiled")
	history := ben.history("C1")
	for i, m := range history[:4] {
		if m.TS != slackRootTS+protocol.TS(i) || m.OriginalTS != 0 || !m.Imported {
			t.Errorf("message %d has not kept its ts: %+v", i, m)
		}
	}
	root := history[0]
	if root.UserID != "ann" || root.ReplyCount != 1 || root.EditedTS != 1600000050_000000 || root.PinnedBy != "ann" || fmt.Sprint(root.Reactions) != "[{tada 2 [U2 UGONE]}]" {
		t.Errorf("the root is %+v", root)
	}
	file := must(ben.Download(bounded(t), history[4].Files[0].ID, dunlin.DownloadOptions{}))(t)
	if content := must(io.ReadAll(file))(t); string(content) != "bytes of a" {
		t.Errorf("the file holds %q", content)
	}
	check(t, file.Close())
	if c := must(ann.Channel(bounded(t), "C1"))(t); c.Name != "caf\u00e9" || c.Topic != "tea & cake" || !c.Owner || c.MemberCount != 3 {
		t.Errorf("the channel is %+v", c)
	}
	if name := must(ben.User(bounded(t), "B1"))(t).Name; name != "Deploys" {
		t.Errorf("the bot is named %q", name)
	}
	if dm := must(ben.CreateChannel(bounded(t), protocol.CreateChannelRequest{Kind: protocol.KindDM, Members: []string{"ann"}}))(t); dm.ID != "D1" {
		t.Errorf("the pair's DM is %s", dm.ID)
	}
	ben.wantHistory("D1", "hi <@U2>", "same ts")
	ben.wantHistory("G2", "all three")
	ann.wantHistory("G1", "in", "hush", "out")
	ben.want(http.StatusNotFound, "GET /v1/channels/G1/messages", "")
	ann.wantNothingUnread()
	ben.wantNothingUnread()

	// What a hold on the user who left would cover.
	chat := s.regionIn(s.regions[0]).Chat
	view := must(chat.View(bounded(t), channel.System(protocol.DefaultWorkspace), "G1"))(t)
	stays := must(chat.Stays(bounded(t), view, map[string]bool{"U2": true, "ann": true}))(t)
	if past, open := stays["U2"], stays["ann"]; len(past) != 1 || past[0].JoinedTs != 1600000001_000000 || past[0].LeftTs/1e6 != 1600000003 || len(open) != 1 || open[0].JoinedTs != 1500000000_000000 {
		t.Errorf("the stays are %v", stays)
	}

	before := ann.log("C1")
	wantImported(t, s.importSlack(slackExport.Zip(), options), "already=12"+notes)
	if after := ann.log("C1"); len(after) != len(before) {
		t.Errorf("a repeat took the log from %d events to %d", len(before), len(after))
	}
}

func testLaterImport(t *testing.T, s *server) {
	ann, ben, root := s.member("ann"), s.member("U2"), protocol.MessageRef{ChannelID: "C1", TS: slackRootTS}
	must(ben.Delete(bounded(t), protocol.MessageRef{ChannelID: "C1", TS: slackRootTS + 3}))(t)
	must(ben.Unreact(bounded(t), root, "tada"))(t)
	must(s.backend().RemoveMember(bounded(t), "G2", "U9"))(t)
	must(s.backend().DeleteChannel(bounded(t), "G1"))(t)
	must(ann.SetProfile(bounded(t), "ann", protocol.Profile{}))(t)
	ann.say("D1", "sent here")

	const day = "Acme/cafe\u0301/2020-09-13.json"
	long := strings.Repeat("é", protocol.MaxTextChars)
	later := slackExport.With(slacktest.Files{
		day:                               strings.NewReplacer("1600000050", "1600000060", "root &lt;", "edited &lt;", `"UGONE"]`, `"UGONE","U1"]`, `"orphan"`, `"changed","edited":{"ts":"1600000061"}`).Replace(slackExport[day]),
		"Acme/cafe\u0301/2020-09-12.json": `[{"ts":"1599900000.000000","user":"U1","text":"older"}]`,
		"Acme/cafe\u0301/2021-01-01.json": `[
			{"ts":"1609500000.000000","user":"U1","text":"new reply","thread_ts":"1600000000.000001"},
			{"ts":"1609500001.000000","user":"U2","text":"to the older","thread_ts":"1599900000.000000"},
			{"ts":"1609500002.000000","user":"U1","text":"` + long + `tail"}]`,
		"Acme/D2/2021-01-01.json": `[{"ts":"1609500000.000000","user":"U1","text":"newer"}]`,
		"Acme/D1/2021-01-01.json": `[{"ts":"1609500000.000000","user":"U1","text":"from Slack"}]`,
	})
	wantImported(t, s.importSlack(later.Zip(), dunlin.ImportOptions{UserMap: []byte("U1,ann")}),
		"already=9 messages=5 replies=2 edits=1 reactions=1 new_ts=6 message_split=1 change_refused=1 channel_deleted=3 other_file=1 no_ts=1 file_unavailable=1")

	ben.wantHistory("C1", "edited <b> &amp; <@U2> <!channel>", "<@U2> joined", "built", "misfiled", "older", long, "tail")
	history := ben.history("C1")
	if root := history[0]; root.ReplyCount != 2 || fmt.Sprint(root.Reactions) != "[{tada 2 [UGONE ann]}]" {
		t.Errorf("the root is %+v", root)
	}
	if older := history[4]; older.OriginalTS != 1599900000_000000 || older.TS <= history[3].TS || older.ReplyCount != 1 {
		t.Errorf("the older message is %+v", older)
	}
	if newer := ann.history("D2")[1]; newer.TS != 1609500000_000000 || newer.OriginalTS != 0 {
		t.Errorf("a message after its channel's head is %+v", newer)
	}
	s.member("U9").want(http.StatusNotFound, "GET /v1/channels/G2/messages", "")
	if name := must(ann.User(bounded(t), "ann"))(t).Name; name != "" {
		t.Errorf("the profile came back, as %q", name)
	}
	ben.wantNothingUnread()
	if !must(ben.Channel(bounded(t), "D1"))(t).MarkedUnread || must(ann.Channel(bounded(t), "D1"))(t).MarkedUnread {
		t.Error("the DM must be marked as unread for him who had not read it, and only him")
	}
}

func testImportIsQuiet(t *testing.T, s *server) {
	ann, ben := s.member("ann"), s.member("U2")
	hook := s.addWebhook(protocol.WebhookSettings{})
	browser := pushtest.NewWebPush(t).NewDevice(must(ben.PushInfo(bounded(t)))(t).VAPIDPublicKey)
	phone, device := ben.register("browser", browser), ann.dial()
	s.stepClock(protocol.OnlineFor + time.Second)
	s.importSlack(slacktest.Files{
		"dms.json":           `[{"id":"D1","members":["ann","U2"]}]`,
		"D1/2027-01-01.json": fmt.Sprintf(`[{"ts":"%s","user":"ann","text":"just now"}]`, protocol.TSOf(time.Now().Add(time.Minute))),
	}.Zip(), dunlin.ImportOptions{})
	device.expect(protocol.TypeResync)
	sent := ann.say("D1", "live")
	device.expect(protocol.TypeMessage)
	hook.expect(sent, "message live")
	phone.expect("live")
	check(t, s.admin().DeleteWebhook(bounded(t), hook.id))
}

func testImportCollisions(t *testing.T, s *server) {
	s.create(protocol.KindPrivate, "C7", "local")
	s.member("local").say("C7", "ours")
	export := slacktest.Files{
		"groups.json":            `[{"id":"C7","name":"taken","members":["U7"]},{"id":"C1","name":"closed","members":["U7"]}]`,
		"dms.json":               `[{"id":"D7","members":["ann","U2"]}]`,
		"taken/2020-01-01.json":  `[{"ts":"1577840000.000000","user":"U7","text":"theirs"}]`,
		"closed/2022-01-01.json": `[{"ts":"1641000000.000000","user":"U7","text":"private now"}]`,
		"stray/2020-01-01.json":  `[{"ts":"1577840000.000000","user":"U7","text":"unlisted"}]`,
	}.Zip()
	wantImported(t, s.importSlack(export, dunlin.ImportOptions{}), "private=3 groups=1 members=4 messages=3 other_id=2 other_kind=1 folder_unlisted=1")
	wantImported(t, s.importSlack(export, dunlin.ImportOptions{}), "already=3 other_id=2 folder_unlisted=1")
	s.member("local").wantHistory("C7", "ours")
	s.member("U7").wantHistory("C7-slack1", "theirs")
	s.member("U7").wantHistory("C1-slack1", "private now")
	s.member("U7").want(http.StatusNotFound, "GET /v1/channels/C7/messages", "")
	s.member("local").want(http.StatusNotFound, "GET /v1/channels/C7-slack1/messages", "")
	if slices.Contains(texts(s.member("local").history("C1")), "private now") {
		t.Error("a private message went into a public channel")
	}
}

func testImportDownloads(t *testing.T, s *server) {
	const token = "xoxe-123-secret"
	asked := make(chan string, 10)
	host := s.serveMock(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch asked <- r.URL.Path; {
		case r.URL.Path == "/moved" && r.FormValue("t") == token:
			http.Redirect(w, r, "/bytes", http.StatusFound)
		case r.URL.Path == "/bytes" && r.Referer() == "":
			fmt.Fprint(w, "fetched")
		default:
			fmt.Fprint(w, "<html>sign in</html>")
		}
	}))
	export := func(id string) []byte {
		return slacktest.Files{
			"channels.json": `[{"id":"` + id + `","name":"files"}]`,
			"files/2020-01-01.json": strings.NewReplacer("HOST", host, "TOKEN", token).Replace(`[{"ts":"1577840000.000000","user":"U1","text":"<HOST/x?t=TOKEN>",
				"attachments":[{"image_url":"HOST/x?t=TOKEN"}],"files":[{"id":"F1","name":"a","url_private":"HOST/moved?t=TOKEN"},{"id":"F2","name":"b","url_private":"HOST/x?t=TOKEN"}]}]`),
		}.Zip()
	}
	if wantImported(t, s.importSlack(export("C20"), dunlin.ImportOptions{}), "channels=1 messages=1 file_not_downloaded=2"); len(asked) > 0 {
		t.Error("a file was fetched unasked")
	}
	report := s.importSlack(export("C21"), dunlin.ImportOptions{DownloadFiles: true})
	wantImported(t, report, "channels=1 messages=1 files=1 file_failed=1")
	m := s.admin().history("C21")[0]
	if shown := string(must(protocol.Marshal([]any{report, m, s.admin().history("C20")}))(t)); strings.Contains(shown, "secret") || m.Files[0].Size != int64(len("fetched")) {
		t.Errorf("the token is shown, or the file is not there: %s", shown)
	}
}

func testImportResumesAndTidies(t *testing.T, s fileServer) {
	long := slacktest.Channel{Name: "long", Members: []string{"U1"}}
	for i := range protocol.TS(1200) {
		m := slacktest.Message{User: "U1", Text: fmt.Sprintf("%01000d", i), TS: slackRootTS + i}
		if i%100 == 99 {
			m.ThreadTS = slackRootTS
		}
		long.Messages = append(long.Messages, m)
	}
	var archive strings.Builder
	check(t, slacktest.Corpus{long}.WriteExport(&archive, 1))
	long.ID = "C00000001"
	id := s.startImport([]byte(archive.String()), dunlin.ImportOptions{})
	eventually(t, "the import has begun", func() bool { return s.admin().call("GET /v1/channels/"+long.ID, "").status == ok })
	s.interrupt()
	ended := s.admin().awaitImport(id)
	wantImported(t, ended.Report, "channels=1 members=1 users=1 messages=1188 replies=12")
	s.member("U1").wantCorpusChannel(long)

	damaged := s.admin().awaitImport(s.startImport(slackExport.With(slacktest.Files{"Acme/D2/2020-09-13.json": `[{"ts":`}).Zip(), dunlin.ImportOptions{}))
	if damaged.State != protocol.JobFailed || !strings.Contains(damaged.Error.Detail, "Acme/D2/2020-09-13.json") {
		t.Errorf("a damaged archive gives %+v", damaged)
	}
	s.admin().want(http.StatusNotFound, "GET /v1/channels/C1", "")
	if listed := collect(t, s.admin().Imports(bounded(t))); len(listed) != 2 || listed[1].ID != id {
		t.Errorf("the imports are %+v", listed)
	}
	if regions := s.regionsWith("imports/"); regions != nil {
		t.Errorf("an archive is left in %q", regions)
	}

	var upload protocol.ImportUpload
	check(t, protocol.Unmarshal([]byte(s.admin().want(ok, "POST "+protocol.ImportUploadsPath, "").body), &upload))
	part := "PUT " + protocol.ImportUploadsPath + "/" + upload.ID + "/parts/0"
	s.backend().want(http.StatusForbidden, part, "x")
	s.as(protocol.Identity{Workspace: "other", User: "root", Role: protocol.RoleAdmin}).want(http.StatusNotFound, part, "x")
	s.admin().want(ok, part, "x")
	s.admin().want(http.StatusConflict, "POST "+protocol.ImportsPath, `{"upload_id":"`+upload.ID+`","size":2}`)
	if regions := s.regionsWith("imports/"); !slices.Equal(regions, s.regions[:1]) {
		t.Errorf("the upload is in %q", regions)
	}
	s.stepClock(protocol.ImportUploadLifetime + time.Minute)
	s.restart()
	eventually(t, "the abandoned upload is gone", func() bool { return s.regionsWith("imports/") == nil })
}
