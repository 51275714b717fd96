package searchtest

import (
	"fmt"
	"slices"
	"strings"

	"github.com/dunlin-im/dunlin/core/search/index"
)

func testQueries(f *fixture) {
	f.want(index.All{}, "")
	long := strings.Repeat("é", 100)
	foreign := doc("a", 1, "red fox", "@Bob")
	foreign.Workspace = strings.ToLower(workspace)
	f.write(
		doc("a", 1, "red fox runs", "@Bob"), doc("a", 2, "fox red | foxes", "@bob", "file"), doc("A", 3, "c++ 東 , 京 👍"),
		doc("b", 4, "the the the end "+long, "*"+long), doc("b", 5, "", "file"), foreign,
	)
	for _, tt := range []struct {
		query index.Query
		want  string
	}{
		{index.All{}, "b5 b4 A3 a2 a1"},
		{index.Any{}, ""},
		{phrase("fox"), "a2 a1"},
		{phrase("red fox"), "a1"},
		{phrase("red runs"), ""},
		{phrase("red foxes"), ""},
		{phrase("the the end"), "b4"},
		{phrase("the the the the"), ""},
		{phrase("c"), ""},
		{phrase("c++ 東 , 京 👍"), "A3"},
		{phrase("東 京"), ""},
		{phrase("file"), ""},
		{phrase(long), "b4"},
		{index.Prefix("fox"), "a2 a1"},
		{index.Prefix("foxe"), "a2"},
		{index.Prefix("c+"), "A3"},
		{index.Prefix("ox"), ""},
		{index.Tag("@Bob"), "a1"},
		{index.Tag("*" + long), "b4"},
		{index.Tag("fox"), ""},
		{index.Channels{}, ""},
		{index.Channels{"a": 0, "b": 4, "no such * \"channel": 0}, "b5 a2 a1"},
		{index.Between{From: tsOf(2), Before: tsOf(4)}, "A3 a2"},
		{index.Between{From: -1 << 62, Before: 1<<63 - 1}, "b5 b4 A3 a2 a1"},
		{index.Between{From: tsOf(4), Before: tsOf(2)}, ""},
		{index.Not{Query: phrase("red fox")}, "b5 b4 A3 a2"},
		{index.Not{Query: index.All{}}, ""},
		{index.All{index.Tag("file"), index.Not{Query: index.Prefix("f")}}, "b5"},
		{index.Any{index.Not{Query: index.Channels{"a": 0, "b": 0}}, phrase("runs")}, "A3 a1"},
	} {
		f.want(tt.query, tt.want)
	}
}

func testOrderAndPaging(f *fixture) {
	f.write(doc("a", 1, "x y", "good"), doc("B", 1, "x y", "good"), doc("a", 2, "x y"), doc("a", 3, "y x", "good"), doc("a", 4, "y x"))
	r := index.Request{Query: phrase("x"), Limit: 2, Boosts: []index.Boost{{Query: phrase("x y"), Weight: 4}, {Query: index.Tag("good"), Weight: 1}}}
	page := f.search(r)
	want := []index.Hit{{Rank: 5, TS: tsOf(1), Channel: "B", Seq: 1}, {Rank: 5, TS: tsOf(1), Channel: "a", Seq: 1}}
	if !slices.Equal(page.Hits, want) || page.Total != 5 {
		f.Fatalf("the first page is %+v, want %+v of 5", page, want)
	}
	// Neither a better hit nor the loss of the last one moves the next page.
	f.write(doc("a", 5, "x y", "good"), doc("a", 6, "x y", "good"), deleted(doc("a", 1, ""), 7))
	for _, want := range []string{"a2 a3", "a4", ""} {
		r.After = &page.Hits[len(page.Hits)-1]
		if page = f.search(r); names(page.Hits) != want || page.Total != 6 {
			f.Fatalf("the page after %+v is %+v, want %q of 6", r.After, page, want)
		}
	}
	newest := f.search(index.Request{Query: phrase("x"), Limit: 5, After: &index.Hit{TS: tsOf(3), Channel: "a"}})
	if names(newest.Hits) != "a2 B1" {
		f.Errorf("newest first after a3 is %+v", newest)
	}
}

func testVersions(f *fixture) {
	one, two, three := doc("a", 1, "first"), doc("a", 2, "first"), doc("a", 3, "first")
	f.write(edited(one, 5, "third"), deleted(two, 6))
	f.write(one, two, edited(one, 4, "second"), edited(two, 5, "second"), edited(one, 5, "rival"))
	f.write(three, edited(three, 9, "third"), edited(three, 8, "second"))
	f.write()
	f.want(index.Any{phrase("first"), phrase("second"), phrase("rival")}, "")
	f.want(phrase("third"), "a3 a1")
	f.write(deleted(one, 10))
	f.write(edited(one, 5, "third"))
	f.want(index.All{}, "a3")
	f.want(index.Not{Query: phrase("third")}, "")
}

func testDropAndExpire(f *fixture) {
	foreign, soon, later := doc("a", 1, "x"), doc("c", 1, "x"), doc("c", 2, "x")
	foreign.Workspace, soon.Expires, later.Expires = "other", tsOf(10), tsOf(11)
	f.write(doc("a", 1, "x"), deleted(doc("a", 2, ""), 9), doc("a", 3, "x"), doc("a", 4, "x"), doc("b", 1, "x"), foreign, soon, later)
	f.must(f.Drop(f.Context(), first, []index.Span{{Workspace: workspace, Channel: "a", Through: 3}, {Workspace: workspace, Channel: "none", Through: 9}}))
	f.want(index.All{}, "a4 c2 b1 c1")
	if result, err := f.Search(f.Context(), &index.Request{Workspace: "other", Query: index.All{}, Limit: 1}); err != nil || result.Total != 1 {
		f.Errorf("after the drop, another workspace has %+v, %v", result, err)
	}
	f.want(index.Expired(tsOf(9)), "")
	f.want(index.Not{Query: index.Expired(tsOf(10))}, "a4 c2 b1")
	f.must(f.Expire(f.Context(), first, tsOf(10)))
	f.want(index.All{}, "a4 c2 b1")
}

func testGenerations(f *fixture) {
	ctx := f.Context()
	f.write(doc("a", 1, "old"))
	f.wantNoGeneration(f.Promote(ctx, second))
	f.must(f.Create(ctx, second))
	f.must(f.Write(ctx, second, []index.Document{doc("a", 2, "new")}))
	f.must(f.Create(ctx, second))
	f.wantGenerations(first, first, second)
	f.want(index.All{}, "a1")

	f.must(f.Promote(ctx, second))
	f.must(f.Promote(ctx, second))
	f.must(f.Write(ctx, second, []index.Document{doc("a", 3, "in a new month")}))
	f.wantNoGeneration(f.Write(ctx, first, []index.Document{doc("a", 4, "late")}))
	f.wantNoGeneration(f.Drop(ctx, first, []index.Span{{Workspace: workspace, Channel: "a", Through: 9}}))
	f.wantNoGeneration(f.Expire(ctx, first, tsOf(1)))
	f.wantNoGeneration(f.Promote(ctx, first))
	f.wantGenerations(second, second)
	f.want(index.All{}, "a3 a2")
}

func testLarge(f *fixture) {
	const channels, each = 3400, 3
	var docs []index.Document
	permitted := index.Channels{}
	for c := range 2 * channels {
		permitted[fmt.Sprint("c", c, "-")] = 0
	}
	for c := range channels {
		for seq := range uint64(each) {
			docs = append(docs, doc(fmt.Sprint("c", c, "-"), seq+3, fmt.Sprint("all w", c)))
		}
	}
	for c := range index.MaxFloors {
		permitted[fmt.Sprint("c", c, "-")] = 3
	}
	for batch := range slices.Chunk(docs, 4000) {
		f.write(batch...)
	}
	for _, tt := range []struct {
		query index.Query
		want  int
	}{
		{phrase("all"), index.MaxTotal},
		{index.All{index.Prefix("w"), permitted}, channels*each - index.MaxFloors},
	} {
		result := f.search(index.Request{Query: tt.query, Limit: 2000})
		if result.Total != tt.want || len(result.Hits) != 2000 || names(result.Hits[:3]) != "c0-5 c1-5 c10-5" {
			f.Errorf("got %d hits of %d, want 2000 of %d; the first are %.40s", len(result.Hits), result.Total, tt.want, names(result.Hits))
		}
	}
	f.must(f.Drop(f.Context(), first, []index.Span{{Workspace: workspace, Channel: "c7-", Through: 4}}))
	f.want(phrase("w7"), "c7-5")
}
