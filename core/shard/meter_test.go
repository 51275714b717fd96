package shard

import (
	"testing"
	"time"
)

func TestStatusCountsCommittedMessagesAndTheirWaits(t *testing.T) {
	withRig(t, func(r *rig) {
		want := func(messages int64, waited time.Duration) {
			t.Helper()
			elapse(0)
			if got := r.Status()[0]; got.Messages != messages || got.AckWaitUS != waited.Microseconds() {
				t.Fatalf("%d messages waited %d µs; want %d and %v", got.Messages, got.AckWaitUS, messages, waited)
			}
		}
		elapse(time.Minute)
		want(0, 0) // creating the channels is no message

		open := r.store.appending.shut()
		first := r.post("a", "", "x")
		elapse(30 * time.Millisecond)
		second, repeat := r.post("b", "k", "x"), r.post("b", "k", "x")
		elapse(10 * time.Millisecond)
		want(0, 0)
		open()
		r.wantSeq(first, 2)
		r.wantSeq(second, 2)
		r.wantSeq(repeat, 2)
		want(2, (40+10)*time.Millisecond)

		elapse(time.Minute)
		r.wantSeq(r.post("a", "", "x"), 3)
		want(3, 50*time.Millisecond) // being idle is not waiting
	})
}
