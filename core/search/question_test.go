package search

import (
	"fmt"
	"testing"

	"github.com/dunlin-im/dunlin/core/search/index"
	"github.com/dunlin-im/dunlin/core/search/query"
	"github.com/dunlin-im/dunlin/protocol"
)

func floorsIn(q index.Query) (floors int) {
	switch q := q.(type) {
	case index.Any:
		return floorsIn(q[len(q)-1])
	case index.Channels:
		for _, floor := range q {
			floors += int(min(floor, 1))
		}
	}
	return floors
}

func TestAMemberOfThousandsOfChannelsMayReadEachMessageInOnePart(t *testing.T) {
	mine := index.Channels{}
	for i := range 5000 {
		mine[fmt.Sprint(i)] = uint64(i % 2 * 7)
	}
	parts := (&question{Public: true, Channels: map[string]index.Channels{"east": mine, "west": {"5000": 0}}}).in("east").readable()
	for _, part := range parts {
		if floors := floorsIn(part); floors > index.MaxFloors {
			t.Fatalf("a part has %d floors", floors)
		}
	}
	for i := range 5004 {
		for _, seq := range []uint64{7, 8} {
			d := index.Document{Key: index.Key{Channel: fmt.Sprint(i), Seq: seq}}
			public := i%3 == 0
			if public {
				d.Tags = index.Join(string(query.Public))
			}
			times := 0
			for _, part := range parts {
				if part.Matches(&d) {
					times++
				}
			}
			floor, member := mine[d.Channel]
			if readable := (member || public) && seq > floor; times > 1 || readable != (times == 1) {
				t.Fatalf("%+v is in %d parts", d, times)
			}
		}
	}
}

func FuzzCursor(f *testing.F) {
	f.Add(formatCursor(&protocol.SearchRequest{}, 7, &index.Hit{Rank: 3, TS: 1798873457000100, Channel: "general"}))
	f.Add(formatCursor(&protocol.SearchRequest{Sort: protocol.ByNewest}, 0, &index.Hit{Channel: "a"}))
	f.Fuzz(func(t *testing.T, cursor string) {
		request := &protocol.SearchRequest{Cursor: cursor}
		last, total, err := parseCursor(request)
		if err != nil && !protocol.HasCode(err, protocol.CodeInvalidArgument) || last != nil && formatCursor(request, total, last) != cursor {
			t.Errorf("%q gives %+v, %v", cursor, last, err)
		}
	})
}
