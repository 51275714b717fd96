package rest

import (
	"cmp"
	"context"
	"io"
	"mime/multipart"

	"github.com/dunlin-im/dunlin/core/files"
	"github.com/dunlin-im/dunlin/protocol"
)

const (
	formFileField = "file"
	// maxFormBytes bounds what a form holds besides its file.
	maxFormBytes = 64 << 10
)

// uploadForm stores the file of a multipart form, under name unless that is empty.
func (c *call) uploadForm(name, boundary string) (*protocol.File, error) {
	if err := c.Files.CheckSize(c.request.ContentLength - maxFormBytes); err != nil {
		return nil, err
	}
	body := &io.LimitedReader{R: c.request.Body, N: maxFormBytes}
	form := multipart.NewReader(body, boundary)
	before, file, _ := readFields(form, func(part *multipart.Part) bool { return part.FileName() != "" || part.FormName() == formFileField })
	if file == nil {
		return nil, protocol.Errorf(protocol.CodeMalformed, "the body is not a form with a file in its first %d bytes", maxFormBytes)
	}
	if err := c.checkFormChannel(before.channelID); err != nil {
		return nil, err
	}
	body.N = files.LargestLimit + maxFormBytes
	uploaded, err := c.upload(cmp.Or(name, before.name), file.Header.Get("Content-Disposition"), file)
	if err != nil {
		return nil, err
	}
	body.N = maxFormBytes
	if err := c.checkFormEnd(form); err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(c.ctx), requestTimeout)
		defer cancel()
		_ = c.Files.Discard(ctx, c.caller, uploaded.ID) // what this leaves is cleaned up as unsent
		return nil, err
	}
	return uploaded, nil
}

// formFields is what a form says of its file.
type formFields struct{ name, channelID string }

// readFields reads a form up to the first part that is wanted. At the end, that is nil.
func readFields(form *multipart.Reader, wanted func(*multipart.Part) bool) (fields formFields, _ *multipart.Part, _ error) {
	for {
		part, err := form.NextRawPart()
		if err == io.EOF { //nolint:errorlint // a wrapped EOF is a form that was cut
			return fields, nil, nil
		}
		if err != nil || wanted(part) {
			return fields, part, err
		}
		value, err := io.ReadAll(part)
		if err != nil {
			return fields, nil, err
		}
		switch part.FormName() {
		case fileNameParameter.name:
			fields.name = string(value)
		case fileChannelParameter.name:
			fields.channelID = string(value)
		}
	}
}

// checkFormEnd reads what follows a form's file.
func (c *call) checkFormEnd(form *multipart.Reader) error {
	after, _, err := readFields(form, func(*multipart.Part) bool { return false })
	if err != nil {
		return protocol.Errorf(protocol.CodeMalformed, "the form does not end within %d bytes of its file", maxFormBytes)
	}
	return c.checkFormChannel(after.channelID)
}

// checkFormChannel refuses a channel of another region, since a request whose body has
// been read from cannot be referred there.
func (c *call) checkFormChannel(channelID string) error {
	if channelID == "" {
		return nil
	}
	region, err := c.regionFor(channelID)
	if err == nil && region != c.Files.Peers.LocalRegion() {
		return protocol.Errorf(protocol.CodeInvalidArgument, "channel %q keeps its files in region %s, so its channel_id must go in the query string", channelID, region)
	}
	return err
}
