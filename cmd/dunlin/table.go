package main

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"

	"github.com/dunlin-im/dunlin/internal/chat"
)

// textTable lines up cells that may hold what others have typed.
type textTable struct{ *tabwriter.Writer }

func newTextTable(to io.Writer) textTable { return textTable{tabwriter.NewWriter(to, 0, 0, 2, ' ', 0)} }

func (t textTable) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = cmp.Or(chat.Sanitize(fmt.Sprint(cell)), "-")
	}
	fmt.Fprintln(t, strings.Join(texts, "\t"))
}

// amountOf returns such as "1 message" or "1,200 messages".
func amountOf(count int64, thing string) string {
	return humanize.Comma(count) + " " + english.PluralWord(int(min(count, 2)), thing, "")
}
