package rest

import (
	"testing"

	"github.com/dunlin-im/dunlin/protocol"
)

func TestACommittedEditIsNeverAnsweredAsRefused(t *testing.T) {
	ref := protocol.MessageRef{ChannelID: "general", TS: 7}
	for _, code := range []protocol.Code{protocol.CodeNotFound, protocol.CodeNotAMember} {
		if message, err := afterEdit(ref, nil, protocol.Errorf(code, "gone")); err != nil || message.Ref() != ref || !message.Deleted {
			t.Errorf("after %s the answer is %+v, %v; want the message as deleted", code, message, err)
		}
	}
	if _, err := afterEdit(ref, nil, protocol.Errorf(protocol.CodeUnavailable, "no answer")); !protocol.HasCode(err, protocol.CodeUnavailable) {
		t.Errorf("after an outage the error is %v, want one that says to retry", err)
	}
}
