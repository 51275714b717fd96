package chat

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func FuzzCursor(f *testing.F) {
	f.Add(cursor{number: 7}.more().NextCursor)
	f.Add(cursor{text: "a:b"}.more().NextCursor)
	f.Add("%")
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := Page{Cursor: text}.start()
		if err != nil || text == "" {
			if (err != nil) != protocol.HasCode(err, protocol.CodeInvalidArgument) {
				t.Fatalf("%q gave %v", text, err)
			}
			return
		}
		if again, err := (Page{Cursor: parsed.more().NextCursor}).start(); again != parsed || err != nil {
			t.Fatalf("%q is %+v, which reads back as %+v, %v", text, parsed, again, err)
		}
	})
}
