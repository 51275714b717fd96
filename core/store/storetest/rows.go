package storetest

import (
	"fmt"
	"testing"

	"github.com/dunlin-im/dunlin/core/store"
)

func spell(entries []*store.Entry) string {
	var text []byte
	for _, entry := range entries {
		text = fmt.Appendf(text, "%s%s ", entry.Name, entry.Value)
	}
	return string(text)
}

func testRows(t *testing.T, f *fixture) {
	// The first partition's key ends in 0xff, and the second's starts with the third's.
	first, second, third := f.id.Reactors(255), f.id.Follows("ab"), f.id.Follows("a")
	put := func(in store.Partition, names ...string) (rows []*store.Row) {
		for _, name := range names {
			rows = append(rows, in.Row(name).Holding([]byte("="+name)))
		}
		return rows
	}
	want := func(want string) func([]*store.Entry, error) {
		return func(entries []*store.Entry, err error) {
			t.Helper()
			if got := spell(must(entries, err)(t)); got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		}
	}
	ctx, all := t.Context(), store.RowRange{Limit: 9}
	f.project(&store.Change{Rows: put(first, "a", "b", "c", "d", "e", "f")}, &store.Change{Rows: put(second, "x")}, &store.Change{Rows: put(third, "y")})
	f.project(&store.Change{Rows: []*store.Row{first.Row("b").Holding(nil), first.Row("e").Erased(), first.Row("d").Holding([]byte("!"))}})
	want("a=a c=c d! f=f ")(f.ScanRows(ctx, first, all))
	want("a=a c=c ")(f.ScanRows(ctx, first, store.RowRange{Limit: 2}))
	want("d! c=c ")(f.ScanRows(ctx, first, store.RowRange{From: "b", Before: "f", Limit: 9, Descending: true}))
	want("")(f.ScanRows(ctx, first, store.RowRange{From: "d", Before: "c", Limit: 9}))
	want("a=a d! f=f ")(f.Rows(ctx, first, []string{"0", "a", "b", "d", "e", "f", "g"}))
	want("y=y ")(f.ScanRows(ctx, third, all))

	f.project(&store.Change{Rows: append(put(third, "z"), third.Dropped(), first.Dropped())})
	want("")(f.ScanRows(ctx, first, all))
	want("")(f.ScanRows(ctx, third, all))
	want("x=x ")(f.ScanRows(ctx, second, all))
}
