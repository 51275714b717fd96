package slack

import (
	"archive/zip"
	"errors"
	"fmt"
	"io"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/dunlin-im/dunlin/protocol"
)

// untidy lets through what is JSON to most programs, though not to the standard.
var untidy = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// text is a string that may be written as a number. Any other value reads as empty, since
// one odd field must not cost a message.
type text string

func (t *text) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	if kind := decoder.PeekKind(); kind != '"' && kind != '0' {
		return decoder.SkipValue()
	}
	token, err := decoder.ReadToken()
	if err == nil {
		*t = text(token.String())
	}
	return err
}

// ts returns zero for what is not one.
func (t text) ts() int64 {
	if t == "" {
		return 0
	}
	ts, _ := protocol.ParseTS(string(t))
	return int64(ts)
}

// loose is as much of a T as the value has.
type loose[T any] struct{ value T }

func (l *loose[T]) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	if err == nil {
		_ = json.Unmarshal(value, &l.value, untidy) // its syntax has been checked
	}
	return err
}

// listing is an item of a list of conversations.
type listing struct {
	ID       text               `json:"id"`
	Name     text               `json:"name"`
	Created  text               `json:"created"`
	Creator  text               `json:"creator"`
	Archived loose[bool]        `json:"is_archived"`
	Private  loose[bool]        `json:"is_private"`
	Members  loose[[]text]      `json:"members"`
	Topic    loose[labelled]    `json:"topic"`
	Purpose  loose[labelled]    `json:"purpose"`
	Pins     loose[[]listedPin] `json:"pins"`
}

type labelled struct {
	Value text `json:"value"`
}

type listedPin struct {
	TS   text `json:"id"`
	User text `json:"user"`
}

type user struct {
	ID       text           `json:"id"`
	Name     text           `json:"name"`
	RealName text           `json:"real_name"`
	Profile  loose[profile] `json:"profile"`
}

type profile struct {
	Name        text `json:"name"`
	RealName    text `json:"real_name"`
	DisplayName text `json:"display_name"`
	Email       text `json:"email"`
	Image       text `json:"image_72"`
}

// header is who wrote a message and when, which is all that a survey reads of it.
type header struct {
	TS          text           `json:"ts"`
	User        text           `json:"user"`
	Subtype     text           `json:"subtype"`
	BotID       text           `json:"bot_id"`
	Username    text           `json:"username"`
	UserProfile jsontext.Value `json:"user_profile"`
	Comment     loose[struct {
		User text `json:"user"`
		Text text `json:"comment"`
	}] `json:"comment"`
}

type message struct {
	header
	Text     text `json:"text"`
	ThreadTS text `json:"thread_ts"`
	Inviter  text `json:"inviter"`
	Edited   loose[struct {
		TS text `json:"ts"`
	}] `json:"edited"`
	Reactions   loose[[]reaction]       `json:"reactions"`
	PinnedTo    loose[[]text]           `json:"pinned_to"`
	Files       loose[[]file]           `json:"files"`
	File        loose[*file]            `json:"file"`
	Blocks      loose[[]jsontext.Value] `json:"blocks"`
	Attachments loose[[]jsontext.Value] `json:"attachments"`

	// ts is TS, parsed.
	ts int64
}

type reaction struct {
	Name  text          `json:"name"`
	Users loose[[]text] `json:"users"`
	Count loose[int]    `json:"count"`
}

type file struct {
	ID       text        `json:"id"`
	Name     text        `json:"name"`
	Title    text        `json:"title"`
	Mimetype text        `json:"mimetype"`
	Size     loose[int]  `json:"size"`
	External loose[bool] `json:"is_external"`
	// Either link can carry a token, so neither is ever stored or shown.
	Link         text `json:"url_private"`
	DownloadLink text `json:"url_private_download"`
}

// eachRecord visits the objects of an entry's array, one at a time. An empty entry has none.
func eachRecord[T any](entry *zip.File, visit func(*T)) error {
	if entry == nil {
		return nil
	}
	content, err := entry.Open()
	if err == nil {
		defer content.Close()
		err = decodeArray(content, visit)
	}
	if err != nil {
		return damaged(entry.Name, err)
	}
	return nil
}

func decodeArray[T any](content io.Reader, visit func(*T)) error {
	decoder := jsontext.NewDecoder(transform.NewReader(content, unicode.BOMOverride(transform.Nop)), untidy)
	switch start, err := decoder.ReadToken(); {
	case errors.Is(err, io.EOF):
		return nil
	case err != nil:
		return withoutContent(err, decoder)
	case start.Kind() != '[':
		return errors.New("it is not a JSON array")
	}
	for kind := decoder.PeekKind(); kind != ']'; kind = decoder.PeekKind() {
		record := new(T)
		var err error
		if kind == '{' {
			err = json.UnmarshalDecode(decoder, record)
		} else {
			err = decoder.SkipValue() // and it is visited as an empty record, which is reported
		}
		if err != nil {
			return withoutContent(err, decoder)
		}
		visit(record)
	}
	_, _ = decoder.ReadToken() // the bracket that was peeked at
	// Reading to the end is also what checks the entry's checksum.
	switch _, err := decoder.ReadToken(); {
	case errors.Is(err, io.EOF):
		return nil
	case err == nil:
		return errors.New("something follows its JSON array")
	default:
		return withoutContent(err, decoder)
	}
}

// withoutContent keeps the decoder from quoting a message in an error.
func withoutContent(err error, decoder *jsontext.Decoder) error {
	if _, ok := errors.AsType[*jsontext.SyntacticError](err); ok && protocol.AsError(err).Code == protocol.CodeInternal {
		return fmt.Errorf("its JSON is invalid or cut short, after byte %d", decoder.InputOffset())
	}
	return err
}
