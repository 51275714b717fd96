package query

import (
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf16"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/internal/dates"
	"github.com/dunlin-im/dunlin/protocol"
)

// It is a Tuesday, and already Wednesday in UTC.
var asker = Asker{
	User: "ann", Now: time.Date(2027, time.March, 9, 22, 0, 0, 0, time.FixedZone("", -5*3600)),
	ChannelsNamed: func(name string) []string { return map[string][]string{"the team": {"c1"}}[name] },
}

func parse(t *testing.T, text string) *Query {
	t.Helper()
	q, err := Parse(text, asker)
	if err != nil {
		t.Fatal(err)
	}
	return q
}

// document was sent by ann in c1, an hour ago.
func document(m Message) *index.Document {
	d := &index.Document{Key: index.Key{Channel: "c1", Seq: 1, TS: protocol.TSOf(asker.Now.Add(-time.Hour))}}
	m.User = "ann"
	d.Terms, d.Tags = m.Describe()
	return d
}

var examples = []struct {
	message      Message
	finds, skips []string
}{
	{
		Message{Text: "The Café deploy failed: run --force on C++ AND see /etc/app.conf"},
		[]string{"cafe FAILED", `"deploy failed"`, "“café deploy”", "„deploy failed“", `"deploy fai"*`, `"failed run`, "depl*", "/etc/ap*", "app.conf", "--force", "c++", "AND", `deploy -"failed deploy"`, "deploy - ?!", "-other", "failed:run"},
		[]string{"", " ", "?!", "*", `""`, "caf", `"failed deploy"`, "deploy -cafe", "deploy -caf*", "c", "c#", "conf.app", "deploy OR other", "text:deploy", "?! from:ann", "has:file", "is:thread"},
	},
	{
		Message{Text: "明日、東京へ行く。北 海 กินข้าวกัน 서울에서 👍🏽 getUserName"},
		[]string{"東京", "京", "「東京へ」", "東京*", "明日、東京", "ข้าว", "서울", "👍", "👍🏿", "getusername", "user", `"user name"`, `"👍 getusername"`},
		[]string{"京東", "日東", "北海", "ขาว", "👎", `"getusername get"`},
	},
	{
		Message{Text: "see is:odd on:call", FileNames: []string{"Q3 Report.pdf"}, Reply: true},
		[]string{"report.pdf", "has:file", "IS:thread", "from:ann", "from:@ann", "from:<@ann>", "from:me", "from:bob from:ann", "-from:bob", "in:c1", "in:#c1", `in:"#the team"`, "is:odd", "on:call", "on:"},
		[]string{`"call q3"`, "from:Ann", "from:bob", "-from:me", "in:c2", "-in:c1", "-has:file", "has:link", `"from:ann"`},
	},
	{
		Message{Text: "x"},
		[]string{"on:2027-03-09", "on:2027/3/9", "on:9.3.2027", "on:2027年3月9日", `on:"March 9, 2027"`, "on:9-mar", "on:today", "on:Tuesday", "on:march", "on:2027", "after:yesterday", "after:2027-02", "after:december", "after:12/31/2026", "after:31/12/2026", "before:2027-03-10", "-on:monday"},
		[]string{"on:2027-03-10", "on:yesterday", "before:today", "after:today", "after:2027", "on:3/9/2027", "before:2027-13-45", "after:9999"},
	},
}

func TestQueries(t *testing.T) {
	for _, tt := range examples {
		for _, text := range slices.Concat(tt.finds, tt.skips) {
			if got, want := parse(t, text).Match().Matches(document(tt.message)), slices.Contains(tt.finds, text); got != want {
				t.Errorf("%s matching %q = %v, want %v", text, tt.message.Text, got, want)
			}
		}
	}
}

func TestRelevance(t *testing.T) {
	filler := strings.Repeat(" and so on", 10)
	r := index.Request{Boosts: parse(t, "failed deploy").Boosts()}
	last := 1 << 30
	for _, text := range []string{"failed deploy", "a failed deploy" + filler, "deploy, deploy, it failed" + filler, "the deploy failed" + filler} {
		rank := r.Rank(document(Message{Text: text}))
		if rank >= last {
			t.Errorf("%q ranks %d, no lower than the one before", text, rank)
		}
		last = rank
	}
}

func highlighted(q *Query, text string) (found []string) {
	units := utf16.Encode([]rune(text))
	for _, h := range q.Highlights(text) {
		found = append(found, string(utf16.Decode(units[h.Start:h.End])))
	}
	return found
}

func TestHighlights(t *testing.T) {
	const text = "😀 Cafe\u0301 <b>東京都</b> 👍🏽 getUserName a.b deployed not"
	got := highlighted(parse(t, `café 東京 京都 👍 user "a b" deploy* -not`), text)
	if want := []string{"Cafe\u0301", "東京都", "👍🏽", "User", "a.b", "deployed"}; !slices.Equal(got, want) {
		t.Errorf("highlights = %q, want %q", got, want)
	}
}

func TestLimits(t *testing.T) {
	for _, text := range []string{strings.Repeat("é", protocol.MaxQueryChars), strings.Repeat("a ", protocol.MaxQueryWords)} {
		parse(t, text)
		if q, err := Parse(text+"a", asker); err != nil || !q.Shortened {
			t.Errorf("a query just past a limit gave %v, and was not shortened", err)
		}
		if _, err := Parse(text+strings.Repeat("a", protocol.MaxTextChars), asker); err == nil || protocol.AsError(err).Code != protocol.CodeTooLarge {
			t.Errorf("a query past a limit gives %v", err)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, tt := range examples {
		for _, text := range tt.finds {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		if len(text) >= protocol.MaxQueryWords {
			return
		}
		q := parse(t, text)
		q.Boosts()
		highlighted(q, text)
		// Whatever a message says, quoting it finds it.
		if quoted := parse(t, `"`+text+`"`); !strings.ContainsAny(text, quotationMarks) && len(quoted.wanted) > 0 {
			if !quoted.Match().Matches(document(Message{Text: text})) || len(highlighted(quoted, text)) == 0 {
				t.Errorf("%+q does not find itself", text)
			}
		}
	})
}

func TestRange(t *testing.T) {
	for _, tt := range []struct{ zone, from, to, want string }{
		{"", "2027-01-31", "2027-01-31", "2027-01-31T00:00:00Z 2027-02-01T00:00:00Z"},
		{"+05:30", "2027-01", "2027-02-01T10:00:00+01:00", "2026-12-31T18:30:00Z 2027-02-01T09:00:01Z"},
		{"Europe/Paris", "2027-03-28", "2027-03-28", "2027-03-27T23:00:00Z 2027-03-28T22:00:00Z"},
		{"America/Sao_Paulo", "2018-11-04", "2018-11-04", "2018-11-04T03:00:00Z 2018-11-05T02:00:00Z"},
		{"", "", "86400.000001", "1970-01-01T00:00:00Z 1970-01-02T00:00:00.000002Z"},
		{"", "2027-02-01", "2027-01-31", ""},
		{"", "2027-02-30", "", ""},
	} {
		zone, err := dates.Zone("time_zone", tt.zone)
		if err != nil {
			t.Fatal(err)
		}
		got := ""
		if filter, err := Range(protocol.DateRange{From: tt.from, To: tt.to}, asker.Now.In(zone)); err == nil {
			between := filter.(index.Between)
			got = between.From.Time().UTC().Format(time.RFC3339Nano) + " " + between.Before.Time().UTC().Format(time.RFC3339Nano)
		}
		if got != tt.want {
			t.Errorf("%+v gives %q", tt, got)
		}
	}
}
