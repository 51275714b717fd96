package slack

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/dunlin-im/dunlin/protocol"
)

func resolved(saved string) (map[string]string, error) {
	rows, err := parseUserMap([]byte(saved))
	if err != nil {
		return nil, err
	}
	e := &export{users: map[string]*person{"U1": {handle: "ann", email: "ann@example.com"}, "U2": {handle: "ben"}, "U3": {handle: "twin"}, "U4": {handle: "twin"}}}
	return e.resolve(rows)
}

func TestUserMapAsSpreadsheetsSaveIt(t *testing.T) {
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("U1\tzoë\r\nU2\tb,c\r\n")
	for _, saved := range []string{
		"U1,zoë\nU2,\"b,c\"",
		"\ufeffslack_id,user_id\r\nU1,zoë\r\n,\r\n U2 , \"b,c\"\r\n",
		"sep=;\rU1;zoë\rU2;b,c\r",
		"Our users, March\n\nNotes;Dunlin ID;Slack ID\ncaf\xe9;zoë;u1\n;b,c;U2\n;;U3\n",
		"who,becomes,,\nAnn@Example.com,zoë,,\n@ben,\"b,c\",,\n",
		"slack name,slack id,dunlin id\nben,U1,zoë\nann,U2,\"b,c\"\n",
		utf16,
	} {
		if got, err := resolved(saved); fmt.Sprint(got) != "map[U1:zoë U2:b,c]" {
			t.Errorf("%q gives %v, %v", saved, got, err)
		}
	}
}

func TestUnclearUserMapNamesTheCause(t *testing.T) {
	for saved, want := range map[string]string{
		"":                   "has no row",
		"a,U1\nb,U2":         "names nobody",
		"U1,a\nU2,b,c":       "3 cells on line 2",
		"U1,a\nann,b":        "one id on line 1 and another on line 2",
		"twin,a":             "could mean U3 or U4",
		"U1,a\nU2,zo\xeb":    "not UTF-8 on line 2",
		"U1,\"two\nlines\"":  "wrong on line 1",
		"slack,user\n,alice": "no Slack user on line 2",
	} {
		if _, err := resolved(saved); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %s", saved, err, want)
		}
	}
}

func FuzzUserMap(f *testing.F) {
	f.Add("slack_id;user_id\nU1;\"a\"\n")
	f.Fuzz(func(t *testing.T, saved string) {
		ids, err := resolved(saved)
		if (err == nil) == (len(ids) == 0) || (err != nil && !protocol.HasCode(err, protocol.CodeInvalidArgument)) {
			t.Fatalf("got %v, %v", ids, err)
		}
		for _, id := range ids {
			if err := protocol.CheckID("id", id); err != nil {
				t.Fatal(err)
			}
		}
	})
}
