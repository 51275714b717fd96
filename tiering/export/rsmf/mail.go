package rsmf

import (
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"mime"
	"mime/multipart"
	"net/textproto"
	"strconv"
	"strings"
	"time"
)

const (
	// maxNamed bounds the participants in a header. The manifest has them all.
	maxNamed  = 100
	lineBytes = 76
)

// writeMail writes an RFC 5322 message with a day's transcript, and what zip writes as its attachment.
func writeMail(to io.Writer, d *day, m *manifest, zip func(io.Writer) error) error {
	parts := multipart.NewWriter(to)
	var names []string
	for _, p := range m.Participants[:min(len(m.Participants), maxNamed)] {
		names = append(names, headerText(p.Display))
	}
	var header strings.Builder
	for _, field := range []property{
		{"From", "Dunlin <export@dunlin.invalid>"},
		{"Date", d.first.Format(time.RFC1123Z)},
		{"Subject", headerText(d.Title() + ", " + d.first.Format(time.DateOnly))},
		{"X-RSMF-Version", version},
		{"X-RSMF-Generator", "Dunlin"},
		{"X-RSMF-EventCount", strconv.Itoa(len(m.Events))},
		{"X-RSMF-BeginDate", d.first.Format(time.RFC3339Nano)},
		{"X-RSMF-EndDate", d.last.Format(time.RFC3339Nano)},
		{"X-RSMF-Custodian", headerText(m.Conversations[0].Custodian)},
		{"X-RSMF-Participants", strings.Join(names, " ,\r\n ")},
		{"X-RSMF-EventCollectionID", m.Collection},
		{"MIME-Version", "1.0"},
		{"Content-Type", "multipart/mixed;\r\n boundary=" + parts.Boundary()},
	} {
		if field.Value != "" {
			fmt.Fprintf(&header, "%s: %s\r\n", field.Name, field.Value)
		}
	}
	_, err := io.WriteString(to, header.String()+"\r\n")
	return errors.Join(err,
		writePart(parts, "text/plain; charset=utf-8", "inline", func(w io.Writer) error {
			_, err := w.Write(d.transcript)
			return err
		}),
		writePart(parts, `application/zip; name="rsmf.zip"`, `attachment; filename="rsmf.zip"`, zip),
		parts.Close(),
	)
}

// headerText encodes text that is not plain ASCII, with each encoded word on its own line.
// Text that looks like such a word is broken up, or a reader would decode it.
func headerText(text string) string {
	text = strings.ReplaceAll(text, "=?", "= ?")
	return strings.ReplaceAll(mime.BEncoding.Encode("utf-8", text), "?= =?", "?=\r\n =?")
}

func writePart(parts *multipart.Writer, contentType, disposition string, content func(io.Writer) error) error {
	part, err := parts.CreatePart(textproto.MIMEHeader{
		"Content-Type": {contentType}, "Content-Disposition": {disposition}, "Content-Transfer-Encoding": {"base64"},
	})
	if err != nil {
		return err
	}
	encoder := base64.NewEncoder(base64.StdEncoding, &lineBreaker{to: part})
	return errors.Join(content(encoder), encoder.Close())
}

// lineBreaker cuts what it is given into lines that mail may carry.
type lineBreaker struct {
	to     io.Writer
	column int
	lines  []byte
}

func (b *lineBreaker) Write(p []byte) (int, error) {
	b.lines = b.lines[:0]
	for rest := p; len(rest) > 0; {
		if b.column == lineBytes {
			b.lines, b.column = append(b.lines, "\r\n"...), 0
		}
		n := min(len(rest), lineBytes-b.column)
		b.lines, b.column, rest = append(b.lines, rest[:n]...), b.column+n, rest[n:]
	}
	_, err := b.to.Write(b.lines)
	return len(p), err
}
