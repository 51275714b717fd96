package e2e

import (
	"net/http"
	"testing"

	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

// testImportDropsWhoeverLeft has one member leave in a message and one without, after the
// channel has been written in here.
func testImportDropsWhoeverLeft(t *testing.T, s *server) {
	options := dunlin.ImportOptions{UserMap: []byte("U32,silent")}
	const users = `[{"id":"U32"}]`
	s.importSlack(slacktest.Files{
		"users.json":            users,
		"groups.json":           `[{"id":"G30","name":"board","members":["U30","U31","U32"]}]`,
		"board/2020-01-01.json": `[{"ts":"1577840000.000000","user":"U30","text":"old"}]`,
	}.Zip(), options)
	must(s.backend().AddMembers(bounded(t), "G30", "added-here"))(t)
	s.importSlack(slacktest.Files{
		"users.json":  users,
		"groups.json": `[{"id":"G30","name":"board","members":["U30"]}]`,
		"board/2022-01-01.json": `[{"ts":"1641000000.000000","user":"U31","subtype":"group_leave","text":"left"},
			{"ts":"1641000001.000000","user":"U30","text":"secret"}]`,
	}.Zip(), options)
	s.member("silent").want(http.StatusNotFound, "GET /v1/channels/G30/messages", "")
	s.member("U31").want(http.StatusNotFound, "GET /v1/channels/G30/messages", "")
	s.member("added-here").wantHistory("G30", "old", "left", "secret")
	if log := s.member("U30").log("G30"); log[len(log)-1].Text != "secret" {
		t.Errorf("a member was removed only after a message that followed their leaving: %+v", log)
	}
}

func testImportOfChannelGonePrivate(t *testing.T, s *server) {
	const list = `[{"id":"C31","name":"plans","members":["U30"]}]`
	day := `[{"ts":"1577840000.000000","user":"U30","text":"kept"},{"ts":"1577840001.000000","user":"U30","text":"regretted"}]`
	author := s.member("U30")
	s.importSlack(slacktest.Files{"channels.json": list, "plans/2020-01-01.json": day}.Zip(), dunlin.ImportOptions{})
	must(author.Delete(bounded(t), protocol.MessageRef{ChannelID: "C31", TS: 1577840001_000000}))(t)
	private := slacktest.Files{"groups.json": list, "plans/2020-01-01.json": day}
	wantImported(t, s.importSlack(private.Zip(), dunlin.ImportOptions{}), "private=1 members=1 messages=1 other_id=1 withdrawn=1")

	must(s.backend().DeleteChannel(bounded(t), "C31"))(t)
	s.importSlack(private.With(slacktest.Files{"plans/2021-01-01.json": `[{"ts":"1609500000.000000","user":"U30","text":"later"}]`}).Zip(), dunlin.ImportOptions{})
	author.wantHistory("C31-slack1", "kept", "later")
}
