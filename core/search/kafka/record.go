package kafka

import (
	"errors"
	"fmt"

	"github.com/go-json-experiment/json"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/dunlin-im/dunlin/core/search"
	"github.com/dunlin-im/dunlin/core/store"
	"github.com/dunlin-im/dunlin/protocol"
)

// formatVersion rises when a field of a record changes its meaning, not when one is added.
const formatVersion = 1

var errNotAChange = errors.New("it is not an event in Dunlin's format")

// heading is what a record of any version has.
type heading struct {
	Version int    `json:"version"`
	Region  string `json:"region"`
}

type value struct {
	heading
	search.Change
}

func (q *Queue) encode(change *search.Change) (*kgo.Record, error) {
	encoded, err := protocol.Marshal(&value{heading{formatVersion, q.config.Region}, *change})
	return &kgo.Record{Topic: q.config.Topic, Key: []byte(change.Workspace + "/" + change.Event.ChannelID), Value: encoded}, err
}

// decode's errors quote nothing of the record.
func decode(record []byte) (v value, err error) {
	if err = json.Unmarshal(record, &v); err != nil {
		v = value{}
		_ = json.Unmarshal(record, &v.heading) // a newer format need not fit
	}
	switch {
	case v.Version > formatVersion:
		return v, fmt.Errorf("%w (format %d; this one reads %d)", store.ErrNewerFormat, v.Version, formatVersion)
	case err != nil || v.Version < 1 || v.Workspace == "" || v.Event.ChannelID == "" || v.Event.Seq == 0:
		return v, errNotAChange
	}
	return v, nil
}
