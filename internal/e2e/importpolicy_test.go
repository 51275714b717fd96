package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/dunlin-im/dunlin/core/channel"
	"github.com/dunlin-im/dunlin/core/slack/slacktest"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
	dunlin "github.com/dunlin-im/dunlin/sdk/go"
)

func init() {
	features = append(features, feature{name: "SlackImportUnderRetention", test: testImportUnderRetention})
}

func testImportUnderRetention(t *testing.T, s *server) {
	officer := s.as(protocol.Identity{User: "officer", Role: protocol.RoleCompliance})
	must(officer.CreateHold(bounded(t), protocol.HoldRequest{Matter: "m", Scope: protocol.Scope{Users: []string{"U2"}}}))(t)
	year := protocol.Retention{DeleteAfter: new(protocol.Duration(365 * 24 * time.Hour))}
	must(s.admin().ChangeRetention(bounded(t), protocol.RetentionChange{Retention: year, Confirm: true}))(t)
	crowd := make([]string, channel.ImportedMembers+1)
	for i := range crowd {
		crowd[i] = fmt.Sprintf(`"U1%d"`, i)
	}
	export := slacktest.Files{
		"groups.json": `[{"id":"G1","name":"g","members":["U1",` + strings.Join(crowd, ",") + `]}]`,
		"g/2020-09-13.json": `[{"ts":"1600000001","user":"U1","text":"before"},{"ts":"1600000002","user":"U2","subtype":"group_join","text":"in"},
			{"ts":"1600000003","user":"U1","text":"during"},{"ts":"1600000004","user":"U2","subtype":"group_leave","text":"out"},{"ts":"1600000005","user":"U1","text":"after"}]`,
	}
	s.importSlack(export.Zip(), dunlin.ImportOptions{})
	s.member("U1").wantHistory("G1")

	eventually(t, "only what the held user sent or received is left", func() bool {
		s.stepClock(time.Minute)
		s.tierNow()
		return slices.Equal(s.storedTexts("G1"), []string{"in", "during", "out"})
	})

	later := export.With(slacktest.Files{"g/2027-01-01.json": fmt.Sprintf(`[{"ts":"%s","user":"U1","text":"recent"}]`, protocol.TSOf(time.Now()))})
	wantImported(t, s.importSlack(later.Zip(), dunlin.ImportOptions{}), "already=5 messages=1")
	s.member("U1").wantHistory("G1", "recent")
	for _, member := range must(s.stores[s.regions[0]].Members(bounded(t), store.ChannelID{Workspace: protocol.DefaultWorkspace, ID: "G1"}, "", 2*len(crowd)))(t) {
		if member.ReadCount != 6 {
			t.Fatalf("a member of the crowd is left behind: %v", member)
		}
	}
}

func testImportIsSearched(_ *testing.T, s searchServer) {
	s.importSlack(slacktest.Files{
		"groups.json":       `[{"id":"G9","name":"g","members":["U1"]}]`,
		"g/2015-01-01.json": `[{"ts":"1420070400.000100","user":"U1","text":"antique"}]`,
	}.Zip(), dunlin.ImportOptions{})
	s.awaitIndexed("antique", 1)
	s.member("U1").wantFound("antique", "antique")
	s.member("U2").wantFound("antique")
}
