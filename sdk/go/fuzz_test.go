package dunlin

import "testing"

func FuzzServerFrame(f *testing.F) {
	f.Add([]byte(`{"type":"message","channel_id":"c","seq":1,"ts":"1.000001","text":"hi"}`))
	f.Add([]byte(`{"type":"novel","channel_id":"c","seq":2,"text":[]}`))
	f.Add([]byte(`{"type":"synced","id":1,"new_channels":[{}],"receipts":[null]}`))
	f.Fuzz(func(t *testing.T, line []byte) {
		frame, err := decodeFrame(line)
		if event, isEvent := frame.(*eventFrame); err == nil && isEvent && (event.ChannelID == "" || event.Seq == 0 || event.bytes != len(line)) {
			t.Errorf("%q gave the event %+v, which has no place in a log", line, event)
		}
	})
}
