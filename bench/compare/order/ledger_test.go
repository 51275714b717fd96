package order

import (
	"errors"
	"strings"
	"testing"
)

type arrival struct {
	id  ID
	seq uint64
}

func TestLedger(t *testing.T) {
	strict, loose := Rules{Echo: true, Consecutive: true}, Rules{Echo: true}
	inOrder := []arrival{{0, 5}, {1, 6}, {2, 7}}
	// User 0 sends messages 0 and 1, and user 1 sends message 2. Message 3 is in another group.
	for _, tt := range []struct {
		name          string
		rules         Rules
		first, second []arrival
		want          string
	}{
		{"all in order", strict, inOrder, inOrder, ""},
		{"two senders may pass each other", strict, []arrival{{0, 5}, {2, 6}, {1, 7}}, []arrival{{0, 5}, {2, 6}, {1, 7}}, ""},
		{"seqs may be shared with other groups", loose, []arrival{{0, 5}, {1, 8}, {2, 9}}, []arrival{{0, 5}, {1, 8}, {2, 9}}, ""},
		{"no echo", Rules{}, inOrder[2:], inOrder[:2], ""},
		{"the last is lost", strict, inOrder, inOrder[:2], "lost: user 1 has 2"},
		{"the first is lost", strict, inOrder, inOrder[1:], "lost: user 1 has 2"},
		{"one between is lost", loose, inOrder, []arrival{{0, 5}, {2, 7}}, "lost: user 1 has 2"},
		{"lost with no echo", Rules{}, inOrder[2:], inOrder[:1], "lost: user 1 has 2"},
		{"a gap in seqs", strict, []arrival{{0, 5}, {1, 7}, {2, 8}}, nil, "lost or reordered: user 0 got seq 7 after 5"},
		{"delivered twice, in place of another", loose, inOrder, []arrival{{0, 5}, {1, 6}, {1, 6}}, "doubled or reordered: user 1 got seq 6 after 6"},
		{"stored twice", strict, []arrival{{0, 5}, {0, 6}, {1, 7}}, nil, "message 0 was seen as seq 5 and as 6"},
		{"delivered out of order", loose, inOrder, []arrival{{0, 5}, {2, 7}, {1, 6}}, "reordered: user 1 got seq 6 after 7"},
		{"members see different orders", strict, inOrder, []arrival{{0, 5}, {2, 6}, {1, 7}}, "message 2 was seen as seq 7 and as 6"},
		{"all see one sender out of order", strict, []arrival{{1, 5}, {0, 6}, {2, 7}}, []arrival{{1, 5}, {0, 6}, {2, 7}}, "reordered: user 0 sent seq 5 after seq 6"},
		{"another group's message", strict, []arrival{{3, 5}}, nil, "not for it"},
		{"a message that nobody sent", strict, []arrival{{4, 5}}, nil, "not for it"},
	} {
		t.Run(tt.name, func(t *testing.T) {
			ledger := NewLedger(tt.rules, []int{2, 1}, 0)
			for _, sender := range []int{0, 0, 1, 2} {
				ledger.Send(sender, 0)
			}
			arrivals := [][]arrival{tt.first, tt.second}
			if tt.rules.Echo {
				arrivals = append(arrivals, []arrival{{3, 1}})
			}
			switch err := replay(ledger, arrivals); {
			case tt.want == "" && (err != nil || ledger.Owed() != 0):
				t.Errorf("got %v, with %d owed", err, ledger.Owed())
			case tt.want != "" && (!errors.Is(err, ErrBroken) || !strings.Contains(err.Error(), tt.want)):
				t.Errorf("got %v, want %q", err, tt.want)
			}
		})
	}
}

func replay(ledger *Ledger, byUser [][]arrival) error {
	for user, arrivals := range byUser {
		for _, a := range arrivals {
			if _, err := ledger.Deliver(user, a.id, a.seq); err != nil {
				return err
			}
		}
	}
	return errors.Join(ledger.CheckSenders(), ledger.CheckComplete())
}

func TestAnAckMustGiveTheSeqThatIsDelivered(t *testing.T) {
	ledger := NewLedger(Rules{Echo: true}, []int{1}, 0)
	id := ledger.Send(0, 0)
	if _, err := ledger.Ack(id, 5); err != nil {
		t.Fatal(err)
	}
	if _, err := ledger.Deliver(0, id, 6); !errors.Is(err, ErrBroken) {
		t.Errorf("got %v", err)
	}
}
